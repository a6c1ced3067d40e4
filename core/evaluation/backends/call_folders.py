"""The folders in which a program with templates runs, so that whatever a call writes stays its own.

One stands in for the folder in which the command was given, so that relative paths mean what they did. It
holds copies of the user's files, never links to them. Those may be large, so it serves one call after
another, and is cleared of all else in between.
"""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from core.evaluation.backends import system
from core.evaluation.backends.leftovers import listed_files
from core.evaluation.backends.neighbours import (
    CALL_FOLDER_PREFIX,
    Neighbours,
    find_neighbours,
    is_environment,
    series,
)
from core.evaluation.backends.templates import Template

COMPARED_BYTES = 1 << 20


class CallFolder:
    """`path` is where the program runs. It lies deep enough within a temporary folder for any ../ path."""

    def __init__(self, home: Path, neighbours: Neighbours, leftovers: frozenset[str]) -> None:
        self.leftovers, self._root = leftovers, Path(tempfile.mkdtemp(prefix=CALL_FOLDER_PREFIX))
        self.remove = weakref.finalize(self, _remove, self._root)
        depth = max((place.parts.count("..") for place in neighbours.sources), default=0)
        self.path = self._root.joinpath(*home.parts[len(home.parts) - depth :])
        self.path.mkdir(parents=True, exist_ok=True)
        self._folders = set(map(str, (self.path, *self.path.parents)))
        self._sources, self._numbered = neighbours.sources, neighbours.numbered
        self._filled: set[Path] = set()
        self._links: set[str] = set()
        self._stamps: dict[str, tuple[int, int] | None] = {}
        for place, source in self._sources.items():
            # One may have gone since, or be unreadable. The program will say so if it needs it.
            with suppress(FileNotFoundError, PermissionError):
                if str(place) not in leftovers:
                    self._copy(source, Path(os.path.normpath(self.path / place)))

    def _copy(self, source: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        self._folders.add(str(copy.parent))
        if not source.is_dir():
            shutil.copy2(source, copy)  # with its old time, which any writing then changes
            self._stamps[str(copy)] = _stamp(str(copy))
        elif is_environment(source):
            with suppress(OSError):  # on Windows, one on a network drive cannot be linked
                system.link_folder(source, copy)
                self._links.add(str(copy))
        else:
            copy.mkdir(exist_ok=True)
            self._folders.add(str(copy))

    def write(self, place: Path, data: bytes, mode: int) -> None:
        (file := self.path / place).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        file.chmod(mode | 0o600)
        self._filled.add(place)

    def overwritten(self) -> frozenset[str]:
        """The places of the copies that have been changed or deleted, and of others in a series that has."""
        changed = self._changed()
        written = {series(place) for place in (*changed, *self._added())} if self._numbered else ()
        in_series = (place for each in written for place in self._numbered.get(each, ()))
        return frozenset(map(str, (*changed, *in_series))) - self.leftovers

    def _changed(self) -> list[Path]:
        return [self._place(copy) for copy, stamp in self._stamps.items() if _stamp(copy) != stamp]

    def _added(self) -> set[Path]:
        files = (os.path.join(folder, name) for folder, _, names in os.walk(self._root) for name in names)
        return {self._place(file) for file in files if file not in self._stamps} - self._filled

    def _place(self, file: str) -> Path:
        return Path(os.path.relpath(file, self.path))

    def is_appended_to(self, place: str) -> bool:
        with (
            suppress(OSError),
            open(self._sources[Path(place)], "rb") as old,
            open(self.path / place, "rb") as new,
        ):
            grown = 0 < os.fstat(old.fileno()).st_size < os.fstat(new.fileno()).st_size
            return grown and new.read(len(start := old.read(COMPARED_BYTES))) == start
        return False

    def keep(self) -> None:
        self.remove.detach()

    def cleared(self) -> bool:
        """Delete what a call has added. Whether it is then as it was made."""
        try:
            intact = self._clear(str(self._root)) and all(map(os.path.exists, self._folders | self._links))
        except OSError:
            return False
        return intact and not self._changed()

    def _clear(self, folder: str) -> bool:
        for entry in list(os.scandir(folder)):
            if entry.path in self._stamps or entry.path in self._links:
                continue
            if system.is_link(entry.path) or not entry.is_dir():
                os.unlink(entry.path)
            elif not (self._clear if entry.path in self._folders else system.remove_tree)(entry.path):
                return False
        return True


def _stamp(file: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.lstat(file)
        return status.st_size, status.st_mtime_ns
    return None


def _remove(root: Path) -> None:
    """On Windows a file stays locked for a moment after its program has ended."""
    system.wait_for(lambda: system.remove_tree(root), 1.0)


class CallFolders:
    """Gives each call under way a folder of its own."""

    def __init__(self, templates: Sequence[Template], home: str, words: Sequence[str]) -> None:
        self._home, self._words = Path(home), words
        # One from elsewhere is also put in the folder itself, where a program may look for it by name.
        self._filled = {Path(template.path.name): template for template in templates}
        self._filled |= {self._place(template.path): template for template in templates}
        self._idle: list[CallFolder] = []
        self._lock, self._closed = threading.Lock(), False

    def redirected(self, word: str) -> str:
        """A word of the command that names a template is made to name the filled copy."""
        option, equals, file = word.rpartition("=")
        for template in self._filled.values():
            if os.path.realpath(self._home / file) == os.path.realpath(template.path):
                place = self._place(template.path)
                return word if Path(file) == place else f"{option}{equals}{os.path.join(os.curdir, place)}"
        return word

    @contextmanager
    def filled_in(self, values: Mapping[str, str], leftovers: frozenset[str]) -> Iterator[CallFolder]:
        """A folder for one call, without the files at the places in `leftovers`."""
        with self._lock:
            folder = self._idle.pop() if self._idle else None
        if folder and folder.leftovers != leftovers:
            folder.remove()
            folder = None
        folder = folder or CallFolder(self._home, self._neighbours, leftovers)
        try:
            for place, template in self._filled.items():
                folder.write(place, template.filled(values), template.mode)
            yield folder
        finally:
            reusable = folder.remove.alive and folder.cleared()
            with self._lock:
                if reusable and not self._closed:
                    self._idle.append(folder)
                else:
                    folder.remove()

    def omissions(self, leftovers: frozenset[str]) -> str:
        """What the folders lack, in words."""
        notes = []
        if leftovers:
            notes.append(
                f"Calls do not get your {listed_files(leftovers)}, as the program writes such files. "
                "If one is an input, have the program write under another name."
            )
        if too_large := self._neighbours.too_large:
            notes.append(
                f"Calls do not get your {listed_files(too_large)}, as there is too much to copy. "
                "If the program needs such a file, give it the absolute path."
            )
        return " ".join(notes)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().remove()

    def _place(self, path: Path) -> Path:
        real, home = Path(os.path.realpath(path.parent)), os.path.realpath(self._home)
        return real.relative_to(home) / path.name if real.is_relative_to(home) else Path(path.name)

    @cached_property
    def _neighbours(self) -> Neighbours:
        """Found once, on the machine that makes the calls."""
        return find_neighbours(self._filled, self._home, self._words)
