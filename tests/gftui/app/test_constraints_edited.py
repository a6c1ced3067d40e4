"""Constraints in the explorer."""

import pytest

from tests.piloting import exploring


async def test_they_are_typed_shown_kept_and_removed():
    async with exploring("(x-2)^2 + (y-2)^2", size=(80, 24), screen={"view": "landscape"}) as user:
        await user.enter("ampersand", "x+z<2")
        assert "no variable 'z'" in user.note
        await user.press("escape")
        await user.enter("ampersand", "x+y<2")
        await user.settle()
        assert "subject to x+y <= 2" in user.text and "╱" in user.text and "Binding" in user.status

        await user.enter("m", "central")
        assert "cannot honour" in user.note
        await user.press("escape", "e")
        user.app.screen.query_one("#problem").value = "x^2+(y-9)^2"
        await user.press("enter")
        await user.settle()
        assert [str(each) for each in user.experiment.subject_to] == ["x+y <= 2"]
        assert user.experiment.problem.cost(user.experiment.x0 * 0) == pytest.approx(81)

        await user.press("ampersand", "backspace", "enter")
        await user.settle()
        assert user.experiment.subject_to is None and "╱" not in user.text
