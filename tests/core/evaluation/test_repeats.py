"""Chance is seldom taken for a change of the function, or for calls that disturb each other."""

import numpy as np
import pytest

from core.evaluation.journal import Entry
from core.evaluation.repeats import Call, ParallelCheck, Repeats, stored_mismatch

ERRATIC = {
    "spiking": lambda x, rng: x + (rng.random() < 0.2),
    "spiking over faint noise": lambda x, rng: x + (rng.random() < 0.2) + 1e-6 * rng.normal(),
    "flaky": lambda x, rng: np.nan if rng.random() < 0.4 else x,
}


def accusations(f, shift, trials):
    rng, count = np.random.default_rng(0), 0
    for _ in range(trials):
        made = (Call(x, None, np.array([f(x[0], rng)])) for x in rng.normal(size=(30, 1)))
        calls = [call for call in made if not call.failed]
        found = Repeats().mismatch(calls[:2], calls[2:4], lambda call: np.array([f(call.x[0], rng) + shift]))
        count += found is not None
    return count


@pytest.mark.parametrize("kind", ERRATIC)
def test_an_erratic_function_is_accused_only_if_it_has_changed(kind):
    assert accusations(ERRATIC[kind], shift=0, trials=500) <= 1
    assert accusations(ERRATIC[kind], shift=15, trials=50) == 50


JUMPS = {"up": lambda x: x + 5, "down": lambda x: x - 5, "to a penalty": lambda x: 1e6}


def stored(f, rng):
    points = rng.normal(size=(40, 1))
    return [Entry(i, x, None, cost := f(x[0]), [cost], 0, None) for i, x in enumerate(points)]


@pytest.mark.parametrize("jump", JUMPS)
def test_a_cost_that_jumps_in_one_call_of_twenty_resumes_and_runs_in_parallel(jump):
    rng, refused = np.random.default_rng(0), 0

    def f(x):
        return JUMPS[jump](x) if rng.random() < 0.05 else x

    def alone(call):
        return np.array([f(call.x[0])])

    for _ in range(400):
        entries = stored(f, rng)
        refused += stored_mismatch(entries, False, Repeats(), alone) is not None
        check, repeats = ParallelCheck(), Repeats()
        calls = [Call(entry.x, None, np.array(entry.outputs)) for entry in entries]
        refused += any(check.mismatch(calls[i : i + 4], repeats, alone) for i in range(0, 40, 4))
    assert refused <= 2


def test_a_change_that_is_confined_to_the_lowest_costs_is_refused():
    rng = np.random.default_rng(0)
    for _ in range(50):
        entries = stored(float, rng)
        limit = sorted(entry.cost for entry in entries)[5]
        assert stored_mismatch(
            entries, False, Repeats(), lambda call, top=limit: call.x - np.pi * (call.x <= top)
        )
