"""A pin is written as the settings in which it differs from the experiment, even in its function."""

import re
import shlex
from dataclasses import replace

from core.evaluation import CallOptions
from core.model.errors import InputError
from core.model.experiment import Experiment
from gftui.session.loading import APART, load, names_code
from gftui.session.settings import (
    DATA_SETTINGS,
    PROBLEM_SETTINGS,
    RUN_SETTINGS,
    Values,
    changed_values,
    naming,
    revised,
    typed,
    unmistakable,
    values_of,
)
from gftui.session.view_state import same_function

UNSET = "default"  # for a setting that only the main experiment has
# Run settings that need not suit another function.
_OF_THE_FUNCTION = ("minimum", "batch", "start", "bounds", "log", "target")
_NEEDS_QUOTES = r"""[\s'"]"""


def given(values: Values) -> dict[str, object]:
    return {name: None if value == UNSET else value for name, value in values.items()}


def varied(experiment: Experiment, values: Values) -> Experiment:
    """With other run settings."""
    return revised(experiment, given(values))


def pinned(experiment: Experiment, values: Values, options: CallOptions) -> Experiment:
    """The caller closes the pin's problem."""
    with naming("pin"):
        if values.keys() & PROBLEM_SETTINGS.keys():
            return _on_another_function(experiment, given(values), options)
        return varied(experiment, values)


def _on_another_function(experiment: Experiment, values: Values, options: CallOptions) -> Experiment:
    source, is_code = dict(experiment.problem.source), names_code(values)
    if values.keys() & {"problem", "command"}:
        is_model = "~" in str(values.get("problem")) and not is_code
        source = {name: source[name] for name in DATA_SETTINGS if is_model and name in source}
    elif names_code(source):  # so that whatever a pin runs is named in it, and asked about
        raise InputError("to change how code is run, give its problem or command too")
    shared = {name: getattr(experiment, name) for name in RUN_SETTINGS if name not in _OF_THE_FUNCTION}
    start = {"start": values_of(experiment)["start"]} if is_code else {}  # code has no start of its own
    options = replace(options, journal=None, resume=None) if is_code else APART
    return load(source | shared | start | dict(values), options, beside=experiment)


def pin_values(pin: Experiment, experiment: Experiment) -> dict[str, object]:
    """What `pinned` needs to make this pin."""
    values = changed_values(pin, experiment)
    if "bounds" in values:  # which would otherwise move the start
        values["start"] = pin.start
    if not same_function(pin, experiment):
        own = {name: getattr(pin, name) for name in _OF_THE_FUNCTION if getattr(pin, name) is not None}
        values = dict(pin.problem.source) | values | own
        if pin.problem.costly:  # whose variables get their names from it
            values["start"] = values_of(pin)["start"]
    return {
        name: UNSET if value is None else value for name, value in unmistakable(pin.problem, values).items()
    }


def pin_from_text(text: str) -> Values:
    """`delta=0.1 problem='10 x^2'`."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""  # Windows' paths have backslashes
    try:
        entries = [word.partition("=") for word in words]
    except ValueError:
        raise InputError(f"pin: a quote is not closed in {text}") from None
    if not all(equals for _, equals, _ in entries):
        expected = f"expected settings such as 'delta=0.1 method=central', not '{text}'"
        raise InputError(f"pin: {expected}. Put quotes round a value that has spaces.")
    return {name.replace("-", "_"): value for name, _, value in entries}


def pin_as_text(values: Values) -> str:
    texts = {name: typed(value) for name, value in values.items()}
    return " ".join(f"{k}={shlex.quote(v) if re.search(_NEEDS_QUOTES, v) else v}" for k, v in texts.items())
