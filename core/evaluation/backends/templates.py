"""Input files that are filled in for each call, in a fresh folder.

The folder stands in for the one in which the command was given, so that relative paths mean what they did.
Small neighbours are copied, which keeps whatever a call writes to itself. Large ones are linked.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from core.evaluation.backends import system
from core.model.errors import InputError

# {{name}} stands for the text {name}. Other braces, as in ${HOME} or awk's, are left alone.
PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|(?<!\$)\{([^\W\d]\w*)\}")
PREFIX = "gftui-call-"
# Copying this much takes about 20 ms, which is little beside a program that needs input files.
MAX_COPIED_FILES, MAX_COPIED_BYTES = 200, 8 << 20
MAX_NAMED_BYTES = 256 << 20  # one that the command or a template names may be written to, so it is copied
MAX_SEARCHED_BYTES = 1 << 20  # of a file, for the paths that lead out of the folder
_UPWARD_PATH = re.compile(r"""(?:\.\.[/\\])+[^/\\\s"'<>,;:(){}\0]+""")
_JOURNAL_START = '{"format": "gftui-journal"'


class Template(NamedTuple):
    path: Path  # absolute
    text: str
    encoding: str
    mode: int

    @classmethod
    def read(cls, file: str) -> Self:
        path = Path(os.path.abspath(os.path.expanduser(file)))
        try:
            data, mode = path.read_bytes(), path.stat().st_mode
        except OSError as error:
            raise InputError(f"Cannot read the template {file}: {error.strerror}.") from error
        wide = len(data) % 2 == 0 and (b"{\0" in data or data.startswith(b"\xfe\xff"))
        encoding = "utf-8" if not wide else "utf-16-be" if data.startswith(b"\xfe\xff") else "utf-16-le"
        return cls(path, data.decode(encoding, _errors(encoding)), encoding, mode)

    @property
    def placeholders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, name in PLACEHOLDER.findall(self.text) if name))

    def filled(self, values: Mapping[str, str]) -> bytes:
        """Braces round any other name belong to the file's own language."""

        def value(found: re.Match[str]) -> str:
            if found[1]:
                return found[1] if found[1][1:-1] in values else found[0]
            return values.get(found[2], found[0])

        return PLACEHOLDER.sub(value, self.text).encode(self.encoding, _errors(self.encoding))


def _errors(encoding: str) -> str:
    """The handler with which any bytes come back as they were."""
    return "surrogateescape" if encoding == "utf-8" else "surrogatepass"


class _Neighbour(NamedTuple):
    source: Path
    copied: bool


class CallFolders:
    """Makes the folder of each call, which stands in for `home`. A place is a path relative to both."""

    def __init__(self, templates: Sequence[Template], home: str, words: Sequence[str]) -> None:
        self._home, self._words = Path(home), words
        # One from elsewhere is also put in the folder itself, where a program may look for it by name.
        self._filled = {Path(template.path.name): template for template in templates}
        self._filled |= {self._place(template.path): template for template in templates}

    def redirected(self, word: str) -> str:
        """A word of the command that names a template is made to name the filled copy."""
        option, equals, file = word.rpartition("=")
        for template in self._filled.values():
            if os.path.realpath(self._home / file) == os.path.realpath(template.path):
                place = self._place(template.path)
                return word if Path(file) == place else f"{option}{equals}{os.path.join(os.curdir, place)}"
        return word

    def make(self, values: Mapping[str, str]) -> tuple[Path, Path]:
        """The folder to remove afterwards, and the one within it in which to run."""
        depth = max((place.parts.count("..") for place in self._neighbours), default=0)
        root = Path(tempfile.mkdtemp(prefix=PREFIX))
        folder = root.joinpath(*self._home.parts[1:][::-1][:depth][::-1])
        try:
            for place, template in self._filled.items():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                (folder / place).write_bytes(template.filled(values))
                (folder / place).chmod(template.mode | 0o600)
            for place, (source, copied) in self._neighbours.items():
                # One may have gone since, or be unreadable. The program will say so if it needs it.
                with suppress(FileNotFoundError, PermissionError):
                    if not copied:
                        system.link(source, folder / place)
                    elif source.is_dir():
                        shutil.copytree(source, folder / place, ignore_dangling_symlinks=True)
                    else:
                        shutil.copy2(source, folder / place)
        except BaseException:
            remove(root)
            raise
        return root, folder

    def _place(self, path: Path) -> Path:
        real, home = Path(os.path.realpath(path.parent)), os.path.realpath(self._home)
        return real.relative_to(home) / path.name if real.is_relative_to(home) else Path(path.name)

    @cached_property
    def _neighbours(self) -> dict[Path, _Neighbour]:
        """Found once, on the machine that makes the calls."""
        folders = dict.fromkeys(parent for place in self._filled for parent in reversed(place.parents))
        taken = {*self._filled, *folders}
        found: dict[Path, Path] = {}
        beside = [(Path(), template.path.parent) for template in self._filled.values()]
        sources = list(dict.fromkeys([*((place, self._home / place) for place in folders), *beside]))
        for place, source in sources:
            with suppress(OSError):  # a cluster may not share it
                for path in sorted(source.iterdir()):
                    if place / path.name not in taken and not path.name.startswith(PREFIX):
                        found.setdefault(place / path.name, path)
        texts = [*self._words, *(template.text for template in self._filled.values())]
        neighbours = _copied_or_linked(found, "\n".join(texts))
        for place, (source, copied) in list(neighbours.items()):
            if copied and source.is_file():
                texts.append(_beginning(source))
                if texts[-1].startswith(_JOURNAL_START):  # which grows, and on Windows is locked
                    del neighbours[place]
        return neighbours | _copied_or_linked(self._above(sources, "\n".join(texts)), "")

    def _above(self, sources: Sequence[tuple[Path, Path]], text: str) -> dict[Path, Path]:
        """What paths such as ../models lead to, outside the folder."""
        found: dict[Path, Path] = {}
        for written in dict.fromkeys(_UPWARD_PATH.findall(text)):
            upward = written.replace("\\", "/")
            for folder, source in sources:
                place, path = Path(os.path.normpath(folder / upward)), Path(os.path.realpath(source / upward))
                outside = 0 < place.parts.count("..") < len(self._home.parts) and place.name != ".."
                on_the_way = self._home.is_relative_to(os.path.normpath(self._home / place))
                if outside and not on_the_way and os.path.exists(path):
                    found.setdefault(place, path)
        return found


def _copied_or_linked(found: Mapping[Path, Path], text: str) -> dict[Path, _Neighbour]:
    """Those that the text names are copied first, and then the smallest."""
    words = set(re.split(r"""[\s"'/\\=<>,;()]+""", text))
    sizes = {place: _size(path) for place, path in found.items()}
    neighbours, files, size = {}, 0, 0.0
    for place in sorted(found, key=lambda place: sizes[place]):
        count, bytes_ = sizes[place]
        named = place.name in words and count <= MAX_COPIED_FILES and bytes_ <= MAX_NAMED_BYTES
        fits = files + count <= MAX_COPIED_FILES and size + bytes_ <= MAX_COPIED_BYTES
        files, size = (files + count, size + bytes_) if fits and not named else (files, size)
        neighbours[place] = _Neighbour(found[place], named or fits)
    return neighbours


def _size(path: Path) -> tuple[int, float]:
    """In files and bytes; too much for what cannot be copied, or is hidden like .git and .venv."""
    too_much = MAX_COPIED_FILES + 1, float("inf")
    try:
        paths = list(islice(_tree(path), MAX_COPIED_FILES + 1))
        if (path.name.startswith(".") and path.is_dir()) or not all(p.is_file() or p.is_dir() for p in paths):
            return too_much
        return len(paths), sum(p.stat().st_size for p in paths)
    except OSError:
        return too_much


def _tree(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir():
        for inner in path.iterdir():
            yield from _tree(inner)


def _beginning(file: Path) -> str:
    with suppress(OSError), open(file, "rb") as stream:
        return stream.read(MAX_SEARCHED_BYTES).decode(errors="replace")
    return ""


def remove(root: Path) -> None:
    """Links are not followed. On Windows a file stays locked for a moment after its program has ended."""
    system.wait_for(lambda: system.remove_tree(root), 1.0)
