"""Finding named outputs in what a program prints: `name = value` lines, or one JSON object."""

import json
import re
from contextlib import suppress
from math import nan
from typing import Any

from core.evaluation.backends.function import named_values
from core.evaluation.backends.printed import plain_number
from core.evaluation.backends.shape import RESIDUALS_NAME, Values, with_lists

_JSON_START = re.compile(r'^[ \t]?(?:\{\s*"|\[\s*-?[\dNI])', re.MULTILINE)  # inner ones are indented further
_LINE_WITH_SIGN = re.compile(r"^[^\n=:]*+[=:].*", re.MULTILINE)
_ASSIGNS = re.compile(r"((?<![=<>!:]):?=(?![=>])|:(?=\s))")
# Taken whole, so that 1,5 and 12:30 and 4.7k are not read as 1, 12 and 4.7.
_NUMERAL = r"(?:[-+]?(?:\.?\d(?:[\w.#+/:-]|,(?=\d))*+|(?i:nan|inf|infinity)\b)|\*{3,})"
_VALUE = re.compile(rf"\s*(?:\[([^\[\]]*)\]|({_NUMERAL}(?:,?\s+{_NUMERAL})*))")
_BEFORE_LABEL = re.compile(r"[;|{]|[,.\]]\s|(?<!\S)[-+]?\d\S*\s")  # a label holds no number or clause
_AFTER_LABEL = re.compile(r"""[\s.'"]*(?:\s(?:\([^()]*\)|\[[^\[\]]*\]))?[\s.'"]*$""")  # a unit, or leaders
_MAX_LABEL = 200  # characters: more are a sentence, whose end is enough


def printed_outputs(output: str) -> tuple[Values, bool]:
    """The outputs, and whether they end in JSON. A bare JSON array at the end holds the residuals.

    Of a name that is printed twice, the last value counts. `name: value` gives way to `name = value`.

    >>> printed_outputs("step 3: drag = 0.5 N\\npeak = 1.5D+1 at= 2\\nr = 1 2")[0]
    {'drag': 0.5, 'peak': 15.0, 'at': 2.0, 'r': [1.0, 2.0]}
    """
    before, document, after = _around_json(output.replace("−", "-"))
    assigned: dict[str, float | list[float]] = {}
    labelled: dict[str, float | list[float]] = {}
    for line in _LINE_WITH_SIGN.finditer(before + after):
        text, *rest = _ASSIGNS.split(line[0])
        for sign, following in zip(rest[::2], rest[1::2], strict=True):
            values, label = labelled if sign == ":" else assigned, _label(text)
            found = _VALUE.match(following)
            if label and (found or label in values):  # `drag = failed` must not leave an earlier drag
                values[label] = _numbers(found) if found else nan
            text = following[found.end() :] if found else following
    return {**with_lists(labelled | assigned), **named_values(document)}, bool(document) and not after.strip()


def _around_json(output: str) -> tuple[str, dict[str, Any], str]:
    """The last JSON object that has lines to itself, between the text before and after it."""
    starts, end, last = _JSON_START.finditer(output), 0, None
    decode = json.JSONDecoder(parse_int=float).raw_decode
    for start in starts:
        if start.start() >= end:
            with suppress(ValueError, RecursionError):
                document, end = decode(output, start.end() - len(start[0].lstrip()))
                if isinstance(document, list) and len(document) > 1 and not output[end : end + 99].strip():
                    document = {RESIDUALS_NAME: document}
                if isinstance(document, dict):
                    last = start.start(), document, end
    return (output[: last[0]], last[1], output[last[2] :]) if last else (output, {}, "")


def _label(text: str) -> str:
    label = _BEFORE_LABEL.split(_AFTER_LABEL.sub("", text[-_MAX_LABEL:], count=1))[-1]
    return re.sub(r"^\W+", "", " ".join(label.split()))


def _numbers(found: re.Match[str]) -> float | list[float]:
    words = re.split(r"[\s,;]+", found[1].strip()) if found[2] is None else re.split(r",?\s+", found[2])
    numbers = [plain_number(word.removesuffix(".")) for word in words]
    return numbers if len(numbers) > 1 or found[2] is None else numbers[0]
