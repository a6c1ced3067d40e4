"""The errors that are shown to a person as they are, without a traceback."""

import re
from collections.abc import Iterable

OUT_OF_MEMORY = "This does not fit in memory. Use fewer runs, iterations or variables."


class InputError(ValueError):
    """A value, formula or file cannot be used. The message names the cause."""


class FunctionError(RuntimeError):
    """The function gave no usable value, or its values cannot be kept."""


class OutOfBudget(Exception):
    """The next calls do not fit in what is left of the budget. None of them was made."""


class Cancelled(Exception):
    """Raised through a computation that is no longer wanted."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """' Did you mean …?' for a near miss, and otherwise nothing."""
    from difflib import get_close_matches  # kept out of every start

    near = get_close_matches(word.lower(), list(choices), n=1, cutoff=0.7)
    return f" Did you mean '{near[0]}'?" if near else ""


def suffix_hint(name: str) -> str:
    """A sentence with a space before it, if an unknown name may be the end of a number such as 15k."""
    is_suffix = re.fullmatch(r"(?:meg|[pnuµμmkg])\d*", name, re.IGNORECASE)
    return " Numbers take no suffix: write 15e3 for 15k, and 1e6 for 1meg." if is_suffix else ""
