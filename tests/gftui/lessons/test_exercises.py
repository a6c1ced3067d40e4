"""Every exercise of the built-in course, done with the keys that its own text names."""

import re

import pytest

from gftui.jobs.job import Immediate
from gftui.lessons import BUILT_IN
from tests.piloting import exploring

NAMED = {"=": "equals_sign", ")": "right_parenthesis"}
TIMES = {"twice": 2, "three": 3, "four": 4, "five": 5, "six": 6, "nine": 9}
# What each step's claim says afterwards, where a closed form gives it.
PROMISED = {
    ("loop", 2): "α = 0.3,",
    ("forward", 1): "estimate is 2.05.",  # 2x + δ
    ("forward", 2): "error is 0.001. With a tenth of this δ it would be 1e-4",
    ("curvature", 1): "error is 0.2 here and 0.02 on x²",
    ("kink", 1): "0.125 high, at x = -0.25.",  # δ/4 and −δ/2
    ("rounding", 2): "estimate is 0,",
    ("counting", 1): "11 a step, and 176",  # 10 · 0.64ᵏ ≤ 0.01 from k = 16
    ("floor", 1): "gives 2.78e-10",
    ("order", 1): "from 0.0045 to 4.5e-5",  # eδ²/6
    ("order", 3): "from 9.1e-6 to 9.1e-10",  # eδ⁴/30
    ("complex", 2): "0.718281828459045",  # e − 2
    ("averaging", 1): "Q = 10,",
    ("averaging", 2): "α = 0.15,",
    ("slower", 2): "α = 0.5,",
}


def keys_in(exercise):
    """A longer word in backticks is typed, and then entered."""
    for word, times in re.findall(r"`([^`]+)`(?: (twice|\w+(?= times)))?", exercise):
        yield from [word] * int(TIMES.get(times, times or 1)) if len(word) == 1 else [*word, "enter"]


@pytest.mark.parametrize("name", BUILT_IN)
async def test_each_exercise_meets_its_goal(name, cli):
    async with exploring("bowl", size=(80, 24)) as user:
        await user.enter("l", name)
        assert user.app.state.lesson.name == name
        for step in user.app.state.lesson.lesson.steps:
            if step.number > 1:
                await user.press("L")
            assert "Goal: " in user.text, user.text
            assert "no value" not in user.text
            assert "shows the whole step" not in user.text, user.text
            assert user.panels[-1].region.height >= 10  # eight rows of plot, under a long diagnosis
            await user.press(*(NAMED.get(key, key) for key in keys_in(step.to_try)))
            assert "✓ Goal met" in user.text, user.text
            claim = user.app.state.lesson.claimed(user.app.state, Immediate())
            assert PROMISED.get((name, step.number), "") in claim
            assert "no value" not in claim
    assert cli("lesson", name, "--hand-in", "ada.toml", "--student", "Ada").code == 0
    marked = cli("mark", "ada.toml", "--lessons", name).out
    assert marked.count("yes") == step.number, marked
