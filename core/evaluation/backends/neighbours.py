"""Which of the user's files a call's folder holds besides the templates.

That folder stands in for `home`, where the command was given. A place is a path relative to both.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from core.evaluation.backends.templates import Template

CALL_FOLDER_PREFIX = "gftui-call-"


class Amount(NamedTuple):
    files: int
    size: int


# These are copied once for each job, in about a second, and looked over after each call, in about 10 ms.
MAX_COPIED = Amount(2_000, 256 << 20)
MAX_NAMED = Amount(20_000, 4 << 30)  # besides, of those that the program is likely to need
MAX_SEARCHED = Amount(200, 8 << 20)  # the smallest files, for the names and paths in them
MAX_SEARCHED_BYTES = 1 << 20  # of any one
_NEVER_COPIED = (".git", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_UPWARD_PATH = re.compile(r"""(?:\.\.[/\\])+[^/\\\s"'<>,;:(){}\0]+""")
_BETWEEN_NAMES = re.compile(r"""[\s"'/\\=<>,;()\0]+""")

Sources = dict[Path, Path]  # the user's file or folder for each place


class Neighbours(NamedTuple):
    sources: Sources  # each folder comes before its contents
    too_large: list[Path]
    numbered: dict[str, list[Path]]  # by their `series`: those that may be outputs, such as step_0042.dat


def series(place: Path) -> str:
    """The same for places that differ only in their numbers."""
    return re.sub(r"\d+", "#", str(place))


def is_environment(folder: Path) -> bool:
    """Python's or conda's, which holds programs and no results, and does not survive copying."""
    return any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def find_neighbours(filled: Mapping[Path, Template], home: Path, words: Sequence[str]) -> Neighbours:
    """Those of the templates, which are `filled` in at these places, and of the command with these words."""
    folders = dict.fromkeys(parent for place in filled for parent in reversed(place.parents))
    beside = [(Path(), template.path.parent) for template in filled.values()]
    listed = list(dict.fromkeys([*((place, home / place) for place in folders), *beside]))
    found: Sources = {}
    for place, folder in listed:
        for path in _contents(folder):
            if place / path.name not in filled and place / path.name not in folders:
                found.setdefault(place / path.name, path)
    text = "\n".join([*words, *(template.text for template in filled.values())])
    files = {place: path for place, path in found.items() if os.path.isfile(path)}
    searched = _named(files, text) | _smallest(files, MAX_SEARCHED)
    text = "\n".join([text, *map(_beginning, searched.values())])
    above = _above(listed, home, text)
    sources = _smallest(_named(found, text) | above, MAX_NAMED)
    sources |= _smallest({place: path for place, path in found.items() if place not in sources}, MAX_COPIED)
    too_large = [place for place in found | above if place not in sources]
    return Neighbours(sources, too_large, _numbered(sources, text))


def _numbered(sources: Sources, text: str) -> dict[str, list[Path]]:
    """A number of 0 marks an initial state, and one that is spelt out in the text a particular file."""
    words, numbered = set(_BETWEEN_NAMES.split(text)), defaultdict(list)
    for place, source in sources.items():
        if any(re.search("[1-9]", part) and part not in words for part in place.parts) and source.is_file():
            numbered[series(place)].append(place)
    return dict(numbered)


def _named(found: Sources, text: str) -> Sources:
    """A module or a job is named without its suffix."""
    words = set(_BETWEEN_NAMES.split(text))
    return {place: path for place, path in found.items() if place.name in words or place.stem in words}


def _above(listed: Iterable[tuple[Path, Path]], home: Path, text: str) -> Sources:
    """What paths such as ../models lead to, outside the folder."""
    found: Sources = {}
    for written in dict.fromkeys(_UPWARD_PATH.findall(text)):
        upward = written.replace("\\", "/")
        for folder, source in listed:
            place, path = Path(os.path.normpath(folder / upward)), Path(os.path.realpath(source / upward))
            outside = 0 < place.parts.count("..") < len(home.parts) and place.name != ".."
            on_the_way = home.is_relative_to(os.path.normpath(home / place))
            if outside and not on_the_way and os.path.exists(path):
                found.setdefault(place, path)
    return found


def _smallest(found: Sources, limit: Amount) -> Sources:
    """As many as fit, each with all that it holds."""
    trees = [dict(islice(_tree(place, path), limit.files + 1)) for place, path in found.items()]
    amounts = [Amount(len(tree), sum(map(_size, tree.values()))) for tree in trees]
    chosen: Sources = {}
    total = 0
    for i in sorted(range(len(trees)), key=amounts.__getitem__):
        if len(chosen) + amounts[i].files <= limit.files and total + amounts[i].size <= limit.size:
            chosen |= trees[i]
            total += amounts[i].size
    return chosen


def _tree(place: Path, path: Path) -> Iterator[tuple[Path, Path]]:
    yield place, path
    if os.path.isdir(path) and not is_environment(path):
        for inner in _contents(path):
            yield from _tree(place / inner.name, inner)


def _contents(folder: Path) -> list[Path]:
    """Its files and folders, through any link."""
    with suppress(OSError):  # a cluster may not share it
        return [
            path
            for path in sorted(folder.iterdir())
            if path.name not in _NEVER_COPIED and not path.name.startswith(CALL_FOLDER_PREFIX)
            if os.path.isfile(path) or os.path.isdir(path)
        ]
    return []


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _beginning(file: Path) -> str:
    with suppress(OSError), open(file, "rb") as stream:
        return stream.read(MAX_SEARCHED_BYTES).decode(errors="replace")
    return ""
