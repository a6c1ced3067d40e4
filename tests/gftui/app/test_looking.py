"""Zooming, panning, reading and turning, and what is kept of them."""

import json
import shlex

import numpy as np
import pytest
from PIL import Image
from textual import events

from gftui.app import pace
from gftui.session import saved
from gftui.session.loading import APART
from gftui.session.specification import command_line
from gftui.session.view_state import VIEWS
from tests.piloting import exploring


def area(user):
    return user.panels[-1].areas[0]


def mouse(user, kind, column, row, button=0):
    x, y = user.app.main_screen.panels.region.offset + user.panels[-1].region.offset
    user.app.post_message(kind(None, x + column, y + row, 0, 0, button, False, False, False))


def ends(user):
    return np.array([(scale.low, scale.high) for scale in (area(user).x, area(user).y)])


# Here the fit has no data, and the others are tables.
@pytest.mark.parametrize("view", sorted(VIEWS.keys() - {"fit", "convergence", "hessian", "jacobian"}))
async def test_every_view_zooms_pans_and_resets(view):
    async with exploring("bowl", (80, 24), {"view": view}, iters=20) as user:
        await user.settle()
        before = ends(user)
        await user.press("i", "i")
        closer = ends(user)
        assert np.diff(closer) == pytest.approx(np.diff(before) / 4, rel=0.02)
        await user.press("right_square_bracket")
        assert ends(user)[0] == pytest.approx(closer[0] + np.diff(closer[0]) / 5, abs=np.ptp(closer[0]) / 100)
        assert "not among" not in user.text
        await user.press("Z")
        assert ends(user) == pytest.approx(before)


async def test_the_wheel_zooms_about_the_pointer_and_the_function_is_evaluated_afresh():
    async with exploring("x^2 + 3y^2", (80, 24), {"view": "landscape"}) as user:
        await user.settle()
        under, coarse = area(user).values_at(20, 5), area(user).plot.field
        for _ in range(10):
            mouse(user, events.MouseScrollUp, 20, 5)
        await user.until(lambda: user.app.state.window)
        await user.settle()
        assert area(user).values_at(20, 5) == pytest.approx(under, abs=0.01)
        field = area(user).plot.field
        assert field.x[1] - field.x[0] < (coarse.x[1] - coarse.x[0]) / 5
        np.testing.assert_allclose(field.values, field.x**2 + 3 * field.y[:, None] ** 2)


async def test_the_line_reads_the_curves_and_the_present_point_is_shown():
    async with exploring("quadratic", (100, 24), {"view": "cost"}, delta=0.1, iters=20) as user:
        await user.press("j")
        assert f"iteration 10  forward {(1.05 * 0.8**10 - 0.05) ** 2:.4g}  exact {0.64**10:.4g}" in user.text
        assert f"at x = {1.05 * 0.8**20 - 0.05:.5g}" in user.text
        await user.press("escape", "full_stop")
        assert "step 1  f = 0.6241  at x = 0.79" in user.text
        assert "iteration 10" not in user.text


async def test_the_surface_turns_by_arrows_and_by_a_drag():
    async with exploring("bowl", (80, 24), {"view": "surface", "turn": 0, "tilt": 50}) as user:
        await user.press("right", "down")
        assert area(user).plot.camera == (10, 55)
        for kind, x in ((events.MouseDown, 30), (events.MouseMove, 36)):
            mouse(user, kind, x, 8, button=1)
        await user.until(lambda: area(user).plot.camera == (30, 55))


async def test_a_races_plot_can_have_the_whole_width():
    async with exploring("bowl", (80, 24), {"view": "race"}) as user:
        await user.settle()
        await user.press("slash")
        assert area(user).width > 70 and "converged" not in user.text
        await user.press("slash")
        assert "converged" in user.text


async def test_the_window_is_saved_copied_and_exported(tmp_path, cli):
    async with exploring("bowl", (80, 24), {"view": "slope"}, delta=0.1) as user:
        await user.press("slash")
        await user.press("slash")
        await user.press("i")
        await user.press("O", *"A slide", "tab", *"4x3", "enter")
        state, span = user.app.state, area(user).x.span
        for name in ("shown.json", "shown.png"):
            await user.press("o", "ctrl+u", *str(tmp_path / name), "enter")
    assert Image.open(tmp_path / "shown.png").size == (800, 600)
    shown = json.loads((tmp_path / "shown.json").read_text())
    [plot] = shown["plots"]
    assert all(span[0] <= min(series["x"]) < max(series["x"]) <= span[1] for series in plot["series"])
    saved.save(state, tmp_path / "kept.toml")
    again = saved.read(tmp_path / "kept.toml").loaded(APART)
    assert (again.window, again.panel, again.title, again.size) == (state.window, 2, "A slide", (4, 3))
    cli("run", *shlex.split(command_line(state))[1:], "--export", str(tmp_path / "copied.json"))
    assert json.loads((tmp_path / "copied.json").read_text()) == shown


@pytest.mark.parametrize(
    "words, said",
    [
        ("--window 0:1", "its name and two ends"),
        ("--window x=1:0", "the lower first"),
        ("--window cots.x=0:1", "no view 'cots'"),
        ("--view error --window delta=0:1", "above 0"),
        ("--window x=0:1", "iteration, cost-minimum"),
        ("--view slope --panel 4", "has 3 plots"),
        ("--size 800x600", "inches"),
        ("--tilt 91", "0 to 90"),
    ],
)
def test_a_bad_window_or_figure_is_named(cli, words, said):
    done = cli("run", "bowl", *words.split())
    assert said in done.err + done.out


@pytest.mark.parametrize("key, kept", [("x", "landscape"), ("X", "landscape"), ("c", "cost")])
async def test_other_axes_reset_only_the_windows_of_their_own_views(key, kept):
    async with exploring(problem="bowl", method="central") as user:
        for each in ("1", "i", "3", "i", key):
            await user.press(each)
        assert {name.partition(".")[0] for name, _ in user.app.state.window} == {kept}


async def test_the_plots_get_their_rows_back_after_a_lesson():
    async with exploring("bowl", (80, 24)) as user:
        await user.settle()
        height = user.panels[-1].region.height
        await user.press("L")
        await user.enter("f", "rosenbrock")
        await user.until(lambda: user.panels[-1].region.height == height)


def test_output_waits_for_the_terminals_answer_and_for_nothing_else():
    link = pace.Pace()
    for _ in range(3):
        link.wrote(10**6)
        assert link.question()
        assert link.wait() > 1
        link.answered()
        assert link.wait() == link.answer_due() == 0


def test_a_terminal_that_does_not_answer_is_asked_once_and_not_waited_for():
    link = pace.Pace()
    link.wrote(10**4)
    assert link.question()
    link.wrote(10**4)
    assert (link.question(), link.answer_due()) == ("", 0)
