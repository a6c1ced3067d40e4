"""Values as people type them, or as TOML and Python hold them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress
from numbers import Integral, Real

from core.model.constraints import Constraint
from core.model.errors import InputError, did_you_mean

Items = list[tuple[str | None, object]]  # values, each with its name if it has one
_AND_SO_ON = ("...", "…")


def as_text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"expected some text, not {_quoted(value)}")
    return value.strip()


def as_name(value: object) -> str:
    return re.sub(r"[_ ]", "-", as_text(value).lower())


def as_number(value: object) -> float:
    if isinstance(value, str | Real) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if isinstance(value, str):
                return float(re.sub(r"^10(\^|\*\*)", "1e", value.strip().replace("−", "-")))
            return float(value)
    hint = " (write decimals with a point)" * bool(re.fullmatch(r"\s*-?\d+,\d+\s*", str(value)))
    raise InputError(f"{_quoted(value)} is not a number{hint}")


def as_count(value: object) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, str) and re.fullmatch(r"\d{1,30}|\d{1,3}(,\d{3}){1,9}", value.strip()):
        return int(value.replace(",", ""))
    number = as_number(value)
    if not number.is_integer():
        raise InputError(f"{_quoted(value)} is not a whole number")
    return int(number)


def as_flag(value: object) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false", "yes", "no"):
        raise InputError(f"expected true or false, not {_quoted(value)}")
    return word in ("true", "yes")


def as_names(value: object) -> tuple[str, ...]:
    return tuple(as_text(name) for _, name in items(value))


def as_files(value: object) -> list[str]:
    """A list, or one text with commas between the names."""
    several = value if isinstance(value, list | tuple) else as_text(value).split(",")
    return [as_text(name) for name in several]


def as_texts(value: object) -> tuple[str, ...]:
    """One, or several."""
    entries = value if isinstance(value, list | tuple) else [value]
    return tuple(as_text(str(entry) if isinstance(entry, Constraint) else entry) for entry in entries)


def as_range(value: object) -> tuple[float, float]:
    """`low:high`, or a pair. An end that is left out is infinite."""
    ends = value.split(":") if isinstance(value, str) else list(value) if isinstance(value, Iterable) else []
    if len(ends) != 2:
        raise InputError(f"{_quoted(value)} is not a range such as 0:1 or 2:")
    low, high = (None if end is None or not str(end).strip() else as_number(end) for end in ends)
    return -math.inf if low is None else low, math.inf if high is None else high


def items(value: object) -> Items:
    """The entries of `1,2` or `a=1,b=2`."""
    if isinstance(value, dict):
        return [(str(name), entry) for name, entry in value.items()]
    if not isinstance(value, str):
        return [(None, entry) for entry in (value if isinstance(value, Iterable) else [value])]
    text = re.sub(r"\s*([=:])\s*(?![^\W\d][\w\[\]]*\s*=)", r"\1", " ".join(value.split()))
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1].strip()
    entries = [entry.rpartition("=") for entry in re.split(r"\s*[,;]\s*|\s+", text.rstrip(","))]
    if 0 < sum(bool(equals) for _, equals, _ in entries) < len(entries):
        hint = "(and write decimals with a point)"
        raise InputError(f"name all the values in {_quoted(value)}, or none {hint}")
    names = [name for name, _, _ in entries if name]
    if len(set(names)) < len(names):
        raise InputError(f"a name is given twice in {_quoted(value)}")
    return [(name or None, entry) for name, _, entry in entries]


def per_variable(entries: Items, names: Sequence[str], defaults: Sequence[object]) -> list[object]:
    """Entries in the order of `names`. Named ones may leave some out, and `1,...` repeats to the end."""
    if entries and entries[0][0] is not None:
        given = dict(entries)
        for name in given.keys() - set(names):
            hint = did_you_mean(str(name), names) or f" It has {', '.join(names[:12])}."
            raise InputError(f"the function has no variable '{name}'.{hint}")
        return [given.get(name, default) for name, default in zip(names, defaults, strict=True)]
    values = [value for _, value in entries]
    if len(values) > 1 and isinstance(values[-1], str) and values[-1] in _AND_SO_ON:
        return [values[i % (len(values) - 1)] for i in range(len(names))]
    return values


def chosen_variables(chosen: Sequence[str], names: Sequence[str]) -> tuple[str, ...] | None:
    """In the order of `names`. 'all' stands for them all."""
    if list(chosen) == ["all"] and "all" not in names:
        return tuple(names)
    picked = per_variable([(name, True) for name in chosen], names, [False] * len(names))
    return tuple(compress(names, picked)) or None


def _quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:59] + "…"
