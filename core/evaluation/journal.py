"""The journal: a header, then one line of JSON for each finished call. See docs/black-boxes.md.

Lines are written in the order in which calls finish. Each has the number that its call was given when
it was asked for, so that a point called several times is replayed in the order of asking.
"""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from io import BufferedReader, FileIO
from math import inf, isfinite, isnan, nan
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from core.evaluation.backends import system
from core.evaluation.backends.shape import Shape
from core.model.arrays import Array, Rows
from core.model.errors import InputError

FORMAT = "gftui-journal"
VERSION = 3  # each version only adds to the one before, so all are read and continued by the same code
DESCRIBED_FROM = 3  # the version that added settings, best points, and gaps among a call's outputs
MAX_HEADER_BYTES = 1 << 24  # room for every name, without reading all of a file that is no journal
MAX_LABEL = 24  # characters of the problem in a file's name, so that its path fits on a line
SYNC_SECONDS = 1.0  # a call this slow is worth a wait for the disk itself
DAMAGED = ValueError, TypeError, KeyError, OverflowError, RecursionError  # what reading such a line raises
_TIMED_OUT = re.compile(r"(?:The program t|T)imed out after (\d[\d.e+-]*) s\.")  # as every version words it


class Identity(NamedTuple):
    """What must be the same for a journal's values to hold."""

    problem: str
    names: tuple[str, ...]
    samples: int | None


class Entry(NamedTuple):
    call: int
    x: Array
    batch: Rows | None
    cost: float
    outputs: list[float]
    seconds: float
    failure: str | None
    seed: int | None = None


def default_path(problem: str) -> Path:
    from platformdirs import user_state_path

    folder = user_state_path("gftui", appauthor=False) / "journals"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    label = "-".join(re.findall(r"[A-Za-z0-9]+", problem))[:MAX_LABEL].rstrip("-")
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{os.urandom(3).hex()}.jsonl"


def _key(x: Array, batch: Rows | None, seed: int | None) -> Hashable:
    return x.tobytes(), None if batch is None else batch.tobytes(), seed


class Journal:
    """An open journal, which no other process can write. Writing raises OSError."""

    def __init__(self, path: Path, identity: Identity, flags: int) -> None:
        self.path, self._identity = path, identity
        self.next_call = self.header_size = 0
        self.shape: Shape | None = None  # known once it has a call
        self._version = VERSION
        self._description: dict[str, object] = {}  # the latest, and the one that the file ends with
        self._written_description: dict[str, object] = {}
        self._stored: dict[Hashable, list[Entry]] = {}
        self.entries: list[Entry] = []  # those that were read, in the order of the file
        self._unwritten = self._best_line = b""
        self._sound_size: int | None = None  # what follows is dropped by the first write
        self._disposable: str | None = None
        try:
            self._file = FileIO(path, "r+", opener=lambda _, f: os.open(path, f | flags | os.O_APPEND, 0o666))
        except OSError as error:
            raise InputError(f"Cannot open the journal {path}: {error.strerror}.") from error
        if not system.lock(self._file):
            self._file.close()
            raise InputError(f"The journal {path} is in use by another run.")

    @classmethod
    def create(cls, path: Path, identity: Identity) -> Self:
        existed = os.path.lexists(path)
        journal = cls(path, identity, os.O_CREAT)
        if os.fstat(journal._file.fileno()).st_size:
            journal.close()
            raise InputError(
                f"{path} already exists, and a journal is never overwritten. Resume it, or name a new file."
            )
        journal._disposable = None if existed else os.path.abspath(path)
        journal._begin(None)
        return journal

    @classmethod
    def resume(cls, path: Path, identity: Identity, timeout: float | None) -> Self:
        """Calls that were given less time than `timeout`, and ran out of it, are not replayed."""
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"{path} is not a gftui journal.")
        journal = cls(path, identity, 0)
        try:
            journal._read(timeout or inf)
        except BaseException:
            journal.close()
            raise
        return journal

    @property
    def is_unseeded(self) -> bool:
        """Whether its calls were made without a seed."""
        return bool(self.entries) and self.entries[0].seed is None

    @property
    def replaying(self) -> bool:
        return bool(self._stored)

    def take(self, x: Array, batch: Rows | None, seed: int | None) -> Entry | None:
        """The earliest stored call at this point that has not been replayed yet."""
        key = _key(x, batch, seed)
        entries = self._stored.get(key)
        if entries and len(entries) == 1:
            del self._stored[key]
        return entries.pop() if entries else None

    def describe(self, settings: Mapping[str, object], options: Mapping[str, object]) -> None:
        """What it takes to go on from this file alone. Once there are calls, it goes in with the next."""
        self._description = json.loads(_line({"settings": settings, "options": options}))
        if self.shape is None:
            self._begin(None)

    def append(self, entries: Iterable[Entry], shape: Shape) -> None:
        if self.shape is None:
            self._begin(shape)
        lines, seconds = [], 0.0
        for entry in entries:
            fields: dict[str, object] = {"call": entry.call, "x": entry.x.real.tolist()}
            if entry.x.dtype.kind == "c":
                fields["imaginary"] = entry.x.imag.tolist()
            if entry.batch is not None:
                fields["batch"] = entry.batch.tolist()
            if entry.seed is not None:
                fields["seed"] = entry.seed
            fields["cost"] = entry.cost if isfinite(entry.cost) else None
            if shape.count:
                outputs = [None if isnan(output) else output for output in entry.outputs]
                lacking = outputs.count(None) > (len(outputs) - 1 if self._version >= DESCRIBED_FROM else 0)
                fields["outputs"] = None if lacking else outputs
            fields["seconds"] = round(entry.seconds, 6)
            if entry.failure:
                fields["failure"] = entry.failure
            if self._version >= DESCRIBED_FROM and self._description not in ({}, self._written_description):
                fields |= self._description
                self._written_description = self._description
            lines.append(_line(fields))
            seconds += entry.seconds
        self._disposable = None
        self._write(b"".join(lines))
        if seconds > SYNC_SECONDS and self.path.is_file():
            os.fsync(self._file.fileno())

    def note_best(self, x: Array, feasible: bool) -> None:
        """For those who look at the file, where the best point is not the lowest call."""
        line = _line({"best": x.tolist(), "feasible": feasible})
        if self._version >= DESCRIBED_FROM and self.shape and line != self._best_line:
            self._best_line = line
            self._write(line)

    def size(self) -> int:
        """In bytes, for `cut`."""
        self._write(b"")
        return os.fstat(self._file.fileno()).st_size

    def cut(self, size: int) -> None:
        """Take back the calls that were appended since it had this size."""
        self._file.truncate(size)

    def close(self) -> bool:
        """Whether the file remains: one that was made here and got no call is removed."""
        system.release(self._file, remove=self._disposable)
        return not self._disposable

    def _begin(self, shape: Shape | None) -> None:
        """Write the header, in place of any before it. The first call completes it with the shape."""
        outputs = {"outputs": shape and shape.count, "output_names": (shape and shape.names) or None}
        header = {"format": FORMAT, "version": VERSION, **self._identity._asdict(), **outputs}
        self.shape, self._version, self._written_description = shape, VERSION, self._description
        self._unwritten = _line(header | self._description)
        self.header_size = len(self._unwritten)
        with suppress(OSError):  # tried again, and reported, with the first call
            self._sound_size = 0 if os.fstat(self._file.fileno()).st_size else None
            self._write(b"")

    def _write(self, data: bytes) -> None:
        if self._sound_size is not None:
            self.cut(self._sound_size)
            self._sound_size = None
        data, self._unwritten = self._unwritten + data, b""
        try:
            while data:
                data = data[os.write(self._file.fileno(), data) :]
        except OSError:
            self._unwritten = data  # if room is made, the torn line is completed
            raise

    def _read(self, timeout: float) -> None:
        stored = defaultdict(list)
        with BufferedReader(open(self._file.fileno(), "rb", buffering=0, closefd=False)) as lines:
            last = lines.readline(MAX_HEADER_BYTES)
            header = header_in(last, self.path)
            _check_identity(header, self._identity, self.path)
            shape = shape_in(header, self.path)
            self._version, self._written_description = header["version"], description_in(header)
            sound, torn = len(last), None
            self.header_size = sound
            failures, last_value = list[Entry](), sound  # since the last call that gave one
            for number, line in enumerate(lines, start=2):
                if not line.strip():
                    continue
                if torn:
                    raise InputError(
                        f"Line {torn} of the journal {self.path} is damaged. Delete it to go on."
                    )
                try:
                    fields, n = json.loads(line), len(self._identity.names)
                    if best_in(fields, n) is not None:
                        sound, last = lines.tell(), line
                        continue
                    entry = entry_in(fields, n, shape)
                except DAMAGED:
                    torn = number
                    continue
                self.shape = shape
                self._written_description = description_in(fields) or self._written_description
                self.next_call = max(self.next_call, entry.call + 1)
                sound, last = lines.tell(), line
                if (late := _TIMED_OUT.match(entry.failure or "")) and float(late[1]) < float(f"{timeout:g}"):
                    continue
                stored[_key(entry.x, entry.batch, entry.seed)].append(entry)
                self.entries.append(entry)
                if entry.failure:
                    failures.append(entry)
                else:
                    failures, last_value = [], lines.tell()
        if any(not stored[_key(entry.x, entry.batch, entry.seed)][0].failure for entry in failures):
            # It ended by failing where it had worked, so those failures say nothing of the points.
            for entry in failures:
                stored[_key(entry.x, entry.batch, entry.seed)].pop()
            sound, last = last_value, b"\n"
        self._stored = {
            key: sorted(same, key=lambda entry: -entry.call) for key, same in stored.items() if same
        }
        self._sound_size = sound
        self._unwritten = b"" if last.endswith(b"\n") else b"\n"


def _line(fields: Mapping[str, object]) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def best_in(fields: Any, n: int) -> Array | None:
    return np.array(fields["best"], np.float64).reshape(n) if "best" in fields else None


def entry_in(fields: Any, n: int, shape: Shape) -> Entry:
    x = np.array(fields["x"], dtype=np.float64)
    if "imaginary" in fields:
        x = x + 1j * np.array(fields["imaginary"], dtype=np.float64)
    cost = nan if fields["cost"] is None else float(fields["cost"])
    stored = (fields["outputs"] or [None] * shape.m) if shape.count else [fields["cost"]]
    outputs = [nan if output is None else float(output) for output in stored]
    if (
        x.shape != (n,)
        or len(outputs) != shape.m
        or sum(map(isfinite, outputs)) + stored.count(None) < shape.m
    ):
        raise ValueError
    failed = stored.count(None) == shape.m or ("failure" in fields and None in stored)
    batch = None if fields.get("batch") is None else np.array(fields["batch"], dtype=np.intp)
    failure = str(fields.get("failure") or "The call failed.") if failed else None
    seed = None if fields.get("seed") is None else int(fields["seed"])
    return Entry(int(fields["call"]), x, batch, cost, outputs, float(fields["seconds"]), failure, seed)


def header_in(line: bytes, path: Path) -> dict[str, Any]:
    try:
        header = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(f"{path} is not a gftui journal: its first line is not a journal's header in UTF-8.")
    if header.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"The journal {path} has format version {header.get('version')}, "
            f"and this gftui reads versions up to {VERSION}. Upgrade gftui."
        )
    return header


def _check_identity(header: Mapping[str, Any], identity: Identity, path: Path) -> None:
    for field, value in json.loads(_line(identity._asdict())).items():
        if header.get(field) != value:
            raise InputError(
                f"The journal {path} belongs to another problem: "
                f"it has {field} {header.get(field)!r}, not {value!r}."
            )


def description_in(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: fields[key] for key in ("settings", "options") if key in fields}


def shape_in(header: Mapping[str, Any], path: Path) -> Shape:
    match header.get("outputs"), header.get("output_names"):
        case None, None:
            return Shape()
        case int(count), None if count > 0:
            return Shape(count)
        case int(count), list(names) if (shape := Shape.named(map(str, names))).count == count > 0:
            return shape
    raise InputError(
        f"The header of the journal {path} is damaged: its outputs and their names do not agree."
    )
