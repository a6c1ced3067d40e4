"""Reads a journal that a run may still be writing. It takes no lock, and changes nothing."""

import json
import os
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from core.evaluation.backends.shape import COST
from core.evaluation.journal import (
    DAMAGED,
    MAX_HEADER_BYTES,
    Entry,
    best_in,
    description_in,
    entry_in,
    header_in,
    shape_in,
)
from core.model.arrays import Array
from core.model.errors import InputError


class JournalReader:
    def __init__(self, path: Path) -> None:
        self.path, self.modified = path, 0.0
        self.problem, self.names, self.shape = "", tuple[str, ...](), COST
        self.description: Mapping[str, Any] = {}  # the latest settings and options
        self.entries: list[Entry] = []  # a new list, if the file has been cut or rewritten
        self.preferred: Array | None = None  # the best point, where that is not the lowest call
        self.feasible = True  # whether that point meets the constraints
        self.damaged: list[int] = []  # numbers of lines
        self._header, self._last, self._end, self._lines = b"", b"", 0, 0
        self.read(0)

    def read(self, most: int | None = None) -> bool:
        """At most so many new lines. Says whether anything has changed."""
        if not os.path.isfile(self.path):
            raise InputError(f"There is no journal {self.path}.")
        try:
            with open(self.path, "rb") as file:
                self.modified = os.fstat(file.fileno()).st_mtime
                header, before = file.readline(MAX_HEADER_BYTES), self._end
                file.seek(self._end - len(self._last))
                if afresh := (header, file.read(len(self._last))) != (self._header, self._last) or not header:
                    self._begin(header)
                    file.seek(self._end)
                for line in islice(file, most):
                    if not (self._take(line) or line.endswith(b"\n")):
                        break  # it is still being written, or was torn
                    self._last, self._end = line, self._end + len(line)
                    self._lines += line.endswith(b"\n")
                return afresh or self._end > before
        except OSError as error:
            raise InputError(f"Cannot read the journal {self.path}: {error.strerror}.") from error

    def _begin(self, line: bytes) -> None:
        header = header_in(line, self.path)
        match header.get("names"):
            case [str(), *_] as names:
                self.problem, self.names = str(header.get("problem")), tuple(map(str, names))
            case _:
                raise InputError(f"The header of the journal {self.path} is damaged: it names no variables.")
        self.shape, self.description = shape_in(header, self.path), description_in(header)
        self.entries, self.preferred, self.feasible, self.damaged = [], None, True, []
        self._header, self._last, self._end, self._lines = line, line, len(line), 1

    def _take(self, line: bytes) -> bool:
        if not line.strip():
            return True
        try:
            fields = json.loads(line)
            if (best := best_in(fields, len(self.names))) is not None:
                self.preferred, self.feasible = best, fields.get("feasible") is not False
                return True
            self.entries.append(entry_in(fields, len(self.names), self.shape))
        except DAMAGED:
            self.damaged += [self._lines + 1] * line.endswith(b"\n")
            return False
        if description := description_in(fields):
            self.description, self.preferred, self.feasible = description, None, True
        return True
