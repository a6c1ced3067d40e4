"""Finding the cost in what a program prints: the last number, unless that would be a guess."""

import re
from itertools import takewhile
from math import isfinite, isnan, nan

from core.model.problem import PrintedCost

# Anything that starts like a number is taken whole, so that 1,5 and 12:30 are not read as 5 and 30.
_NUMERAL = re.compile(
    r"(?:[-+]|(?<![\w.]))(?:\.?\d(?:[\w.,:/^#+-]*\w)?|(?:nan|inf|infinity)\b)|(?:^|(?<=[=:]))\s*\*{3,}\s*$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:[edq]([-+]?\d+))?", re.IGNORECASE | re.ASCII)
_WIDE_EXPONENT = re.compile(r"([-+]?\d?\.\d+)([-+]\d{3})")  # Fortran drops the letter: 0.1-100
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity|1\.#\w+)", re.IGNORECASE)
_NUMBERED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w+-\d+(?![\w.,]*\w)")  # ngspice-41
_LABEL = re.compile(r"[=:\]]|[^\W\d]{2}|\bf\b")
_COST_WORD = re.compile(r"cost|loss|objective", re.IGNORECASE)
_RESULT_WORD = re.compile(r"cost|loss|objective|result|final|answer|value|best|\bf\b", re.IGNORECASE)
_COST_LABEL = re.compile(r"(?:cost|loss|objective)\s*[=:]", re.IGNORECASE)
# What programs report as they end. A time may be the cost, but only where nothing else could be.
_SIGN_OFF = re.compile(
    r"\b(?:warnings?|errors|error\(s\)|failures|exit\w*|status|code|rc|return\w*|version|release|build|copyright"
    r"|licen[cs]e|pid|job|seed|threads|files?|saved|written|wrote|iterations|steps|evaluations|elapsed|took)\b",
    re.IGNORECASE,
)
_USAGE = re.compile(r"time|\b(?:cpu|wall|real|user|sys|duration|seconds|memory|[kmg]i?b)\b", re.IGNORECASE)
_ENDED = re.compile(r"\b(?:done|finished|completed?|ended|terminated|success\w*|bye)\b", re.IGNORECASE)
_DETACHED_SIGN = re.compile(r"(?:^|[=:])\s*-\s+$")
_NEARBY_LINES = 10  # a closing summary is about this long; a cost before it is a progress report
_QUOTED_NUMERAL, _QUOTED_LINE = 40, 200  # characters, so that a message stays short


class NoCost(Exception):
    """The message says why the output gives no cost, as the end of 'The program …'."""


def printed_cost(output: str) -> PrintedCost:
    """The cost, and the line that holds it.

    >>> printed_cost("step 12: cost = 1.0D-3\\ndone")[:2]
    (0.001, 'step 12: cost = 1.0D-3')
    """
    lines = output.replace("−", "-").splitlines()
    while lines and not _NUMERAL.search(_NUMBERED_NAME.sub("", lines[-1])):
        if _COST_LABEL.search(line := lines.pop()):
            raise _ambiguous(line, "names the cost, but gives no number")
    if not lines:
        raise NoCost("printed no number on standard output.")
    line = lines.pop()
    *others, last = _NUMERAL.finditer(line)
    numeral = last[0].strip()
    quoted = numeral[:_QUOTED_NUMERAL]
    label = line[others[-1].end() if others else 0 : last.start()]
    if others and (not _LABEL.search(label) or re.search(r"\w", line[last.end() :])):
        raise NoCost(f"{_ambiguous(line, 'holds several numbers')} Print residuals as a JSON array: [1, 2].")
    if re.search(r"[^\W\d]", line.replace(numeral, "")) and not _RESULT_WORD.search(label):
        earlier = [*lines[-_NEARBY_LINES:], line[: others[-1].end()] if others else ""]
        if any(_COST_WORD.search(text) and _NUMERAL.search(text) for text in earlier):
            raise _ambiguous(line, f"ends in {quoted}, but an earlier number is called the cost")
    if _signs_off(label, numeral, line[last.end() :], any(map(_NUMERAL.search, lines))):
        raise _ambiguous(line, "reads as a sign-off, and not as a result")
    if _DETACHED_SIGN.search(line[: last.start()]) or (
        others and label.count("(") < line[last.end() :].count(")")
    ):
        raise _ambiguous(line, f"has more than a label before {quoted}")
    cost = plain_number(numeral)
    if isnan(cost) and not _NOT_FINITE.fullmatch(numeral):
        raise _ambiguous(line, f"has '{quoted}', which is not one plain number")
    if not isfinite(cost):
        raise NoCost(f"printed {quoted}.")
    column = takewhile(lambda text: not isnan(plain_number(text.strip())), reversed([*lines, line]))
    return PrintedCost(cost, line.strip()[-_QUOTED_LINE:], len(list(column)))


def plain_number(numeral: str) -> float:
    """NaN for anything else."""
    number = _NUMBER.fullmatch(numeral) or _WIDE_EXPONENT.fullmatch(numeral)
    return float(f"{number[1]}e{number[2] or 0}") if number else nan


def _signs_off(label: str, numeral: str, after: str, follows_numbers: bool) -> bool:
    """Whether the words round a number make it a count, a time or a version."""
    label = re.split(r"[.,;!]\s|:\s+(?=\w)", label)[-1]
    words, assigned = f"{label} {after}".replace("_", " "), bool(re.search(r"[=:]\s*$", label))
    if _COST_WORD.search(label) or not re.search(r"[^\W\d]", words):
        return False
    if _SIGN_OFF.search(words) or (_USAGE.search(words) and (follows_numbers or not assigned)):
        return True
    if _RESULT_WORD.search(label) or _NOT_FINITE.fullmatch(numeral):
        return False
    whole = numeral.lstrip("+-").isdecimal()
    if _ENDED.search(words) and (whole or not assigned):
        return True
    # Whatever the words: a bare count, or a number in the middle of a sentence, after another candidate.
    in_sentence = bool(re.search(r"[^\W\d]", after))
    return not assigned and ((whole and in_sentence) or (follows_numbers and (whole or in_sentence)))


def _ambiguous(line: str, why: str) -> NoCost:
    return NoCost(
        f"printed an ambiguous cost: the line '{line.strip()[-_QUOTED_LINE:]}' {why}. "
        "Print the cost last, on a line of its own or as 'cost = …'."
    )
