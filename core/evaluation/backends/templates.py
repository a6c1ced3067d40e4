"""A program's input files, which are filled in for each call."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from core.model.errors import InputError

# {{name}} stands for the text {name}. Other braces, as in ${HOME} or awk's, are left alone.
PLACEHOLDER = re.compile(r"\{(\{[^\W\d]\w*\})\}|(?<!\$)\{([^\W\d]\w*)\}")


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
