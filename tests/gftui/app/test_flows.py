"""What a person does in the explorer, key by key."""

import csv
import shlex
import threading

import numpy as np
import pytest
from textual import events

from core.solve import solve
from gftui.app.commands import COMMANDS
from gftui.app.dialogs import Page
from gftui.session.loading import load
from gftui.session.view_state import VIEWS
from tests.piloting import exploring


async def test_it_opens_on_curves_a_diagnosis_and_the_keys():
    async with exploring("bowl", size=(80, 24), delta=0.05) as user:
        await user.settle()
        for phrase in ("cost − minimum", "derivative error", "forward", "exact", "best", "? help", "q quit"):
            assert phrase in user.text
        assert user.status.startswith("Stalled at f = 0.728")


async def test_keys_step_along_round_values_and_undo_retraces_them():
    async with exploring("rosenbrock", iters=50) as user:
        await user.press("D", "D", "D", "A", "a", "a")
        assert (user.experiment.delta, user.experiment.alpha) == (0.01, 0.0007)
        await user.press("u", "u", "u", "u")
        assert (user.experiment.delta, user.experiment.alpha) == (0.005, 0.001)
        await user.press("U", "left", "up")
        assert (user.experiment.delta, user.experiment.alpha) == (0.005, 0.0015)
        await user.press("U")
        assert "Nothing to redo" in user.status


async def test_after_a_burst_of_keys_the_newest_request_is_what_is_shown():
    async with exploring("rosenbrock", method="nesterov", iters=3000) as user:
        await user.settle()
        for name in ["delta up"] * 5 + ["alpha down"] * 3:
            user.app.action_command(name)
            await user.pilot.pause(0)
        await user.settle()
        alone = solve(
            load({"problem": "rosenbrock", "method": "nesterov", "iters": 3000, "delta": 0.05, "alpha": 3e-4})
        )
        np.testing.assert_array_equal(user.curves("cost")["nesterov ± sd"].y, alone.mean)


async def test_the_next_value_is_ready_before_it_is_asked_for(monkeypatch):
    from gftui.jobs import shared as jobs

    monkeypatch.setattr("gftui.app.tunables.QUICK_SECONDS", 60)
    async with exploring("bowl", method="spsa") as user:
        following = load({"problem": "bowl", "method": "spsa", "delta": 0.002})
        await user.until(lambda: user.app.scheduler.seconds_for(jobs.run(following)) is not None)
        await user.press("D")
        np.testing.assert_array_equal(
            user.curves("cost")["spsa ± sd"].y, solve(following).mean - following.known_minimum
        )


async def test_axes_hold_still_while_a_value_is_tuned():
    async with exploring("rosenbrock", iters=300, alpha=0.0015) as user:
        await user.settle()
        before = user.panels[0].areas[0]
        await user.press("a", "a", "a", "a", "a", "D")
        after = user.panels[0].areas[0]
        assert (after.y.low, after.y.high, after.column) == (before.y.low, before.y.high, before.column)


async def test_sliders_take_the_mouse_the_arrows_and_typed_values():
    async with exploring("bowl") as user:
        await user.settle()
        await user.pilot.click("#delta", offset=(3, 0))
        await user.settle()
        assert user.experiment.delta == 1e-17
        assert "lost in rounding" in user.status
        await user.press("tab", "tab", "right")
        assert user.experiment.alpha == 0.1
        await user.enter("enter", "0.033")
        await user.enter("equals_sign", "3e-4")
        assert (user.experiment.delta, user.experiment.alpha) == (3e-4, 0.033)


@pytest.mark.parametrize(
    "text, complaint", [("0", "above 0"), ("[b]x", "'[b]x' is not a number"), ("nan", "finite")]
)
async def test_a_bad_value_is_explained_and_changes_nothing(text, complaint):
    async with exploring("bowl") as user:
        await user.enter("equals_sign", text)
        assert complaint in user.note
        await user.press("escape")
        assert user.experiment.delta == 0.001


async def test_pickers_search_and_the_method_carries_over_to_a_typed_formula():
    async with exploring("bowl") as user:
        await user.enter("m", "cent")
        await user.enter("r", "adam")
        await user.enter("f", "rosen")
        assert user.experiment.problem.name == "rosenbrock"
        await user.enter("f", "1/2x")
        assert "1/2x" in user.note
        await user.press("escape")
        await user.enter("f", "3(x-5)^4 + 2(y-1)^2")
        assert (user.experiment.method.name, user.experiment.rule.name) == ("central", "adam")
        assert "3(x − 5)⁴ + 2(y − 1)²" in user.text
        await user.press("b")
        assert user.experiment.beta == 0.85


async def test_the_form_edits_the_run_and_the_problem():
    async with exploring("rosenbrock", method="spsa") as user:

        async def edit(**fields):
            await user.press("e")
            for name, text in fields.items():
                while user.app.focused.id != name:
                    await user.press("tab")
                await user.press(*text)
            await user.press("enter")

        await edit(start="0,1", iters="7", runs="3", seed="9")
        e = user.experiment
        assert (e.start, e.iters, e.runs, e.seed) == ((0, 1), 7, 3, 9)
        await edit(dim="5")
        assert (user.experiment.problem.n, user.experiment.method.name) == (5, "spsa")


async def test_a_pin_stays_for_comparison_and_is_named_by_what_differs():
    async with exploring("bowl", delta=0.05) as user:
        await user.press("p", "D", "x")
        pinned = user.curves("cost")["δ=0.05"]
        assert pinned.y[-1] == pytest.approx(0.727998 - 0.72442, abs=1e-5)
        assert pinned.x[-1] == 3 * 120
        await user.press("P")
        assert "δ=0.05" not in user.text


async def test_tuning_says_what_it_found_and_converges():
    async with exploring("bowl", delta=0.5, alpha=0.001) as user:
        await user.press("t")
        await user.until(lambda: "Converged" in user.status)
        assert user.status.startswith("Tuned: δ =")
        assert 1e-9 <= user.experiment.delta <= 1e-6


async def test_clicks_move_the_start_adopt_a_cell_and_scrub():
    async with exploring("bowl") as user:
        await user.press("3")
        area = user.panels[-1].areas[0]
        await user.click(user.panels[-1], 30, 20)
        assert user.experiment.start == pytest.approx(area.values_at(30, 20), abs=0.01)
        assert user.panels[-1].areas[0].x == area.x
        await user.press("8")
        field = user.panels[-1].sheet.plots[0].field
        await user.click(user.panels[-1], 40, 20)
        cell = list(field.y).index(user.experiment.alpha), list(field.x).index(user.experiment.delta)
        assert user.curves("cost")["forward"].y[-1] == pytest.approx(field.values[cell], abs=1e-14)
        await user.click(user.panels[0], user.panels[0].areas[0].column + 22, 5)
        assert 50 < user.app.state.cursor < 70


async def test_playing_runs_to_the_end_and_every_panel_follows():
    async with exploring("bowl", iters=4) as user:
        await user.press("4")
        await user.press("full_stop", "full_stop")
        assert "Iteration 2 of 4" in user.text
        assert "at iteration 2" in user.text
        await user.press("space")
        await user.until(lambda: "Iteration 4 of 4" in user.text)


async def test_a_long_run_draws_as_it_goes_and_can_be_stopped_and_resumed():
    async with exploring("rosenbrock", method="nesterov", iters=1_500_000) as user:
        await user.until(lambda: "Running: iteration" in user.status and "nesterov ± sd" in user.text)
        await user.press("escape")
        assert user.status == "Stopped. Enter goes on with the rest of the screen."
        reached = len(user.curves("cost")["nesterov ± sd"].y)
        await user.pilot.press("enter")
        await user.until(lambda: len(user.curves("cost")["nesterov ± sd"].y) > reached)
    await user.until(lambda: not any(thread.name == "gftui-job" for thread in threading.enumerate()))


async def test_hidden_views_cost_nothing(monkeypatch):
    started = []
    monkeypatch.setattr("gftui.views.map.sweep", lambda *arguments, **_: started.append(arguments))
    async with exploring("bowl") as user:
        await user.press("D", "3", "A")
        assert not started
        await user.pilot.press("8")
        await user.until(lambda: started)


@pytest.mark.parametrize("size", [(10, 3), (80, 24), (200, 60)])
@pytest.mark.parametrize("problem, start", [("5", "1"), ("sqrt(x) - y", "1,1"), ("-exp(x^2)", "3")])
async def test_no_function_or_window_breaks_a_view(problem, start, size):
    async with exploring(problem, size, start=start, iters=20, alpha=0.5) as user:
        for name, view in VIEWS.items():
            await user.press(view.key)
            assert user.panels[-1].view == ("cost" if (name, size) == ("error", (10, 3)) else name)


async def test_the_help_lists_every_key_and_the_palette_runs_commands():
    async with exploring("bowl") as user:
        await user.press("question_mark")
        assert isinstance(user.app.screen, Page)
        await user.press("escape", "colon", *"remove all pins")
        keys = [key for command in COMMANDS.values() for key in command.keys]
        assert len(keys) == len(set(keys))
        await user.pilot.press("escape")
        await user.until(lambda: user.app.screen is user.app.main_screen)
        await user.type("colon", *"alpha) larger")
        await user.until(lambda: user.app.screen.query_one("CommandList").highlighted == 0)
        await user.pilot.press("enter")
        await user.until(lambda: user.experiment.alpha == 0.1)


async def test_lessons_open_from_inside_and_their_claims_follow_the_tuning():
    async with exploring("bowl", size=(80, 24)) as user:
        await user.enter("l", "forward")
        assert "the estimate is 3." in user.text
        await user.press("d", "d", "d")
        assert "the estimate is 2.1." in user.text
        await user.press("L", "L")
        assert user.app.state.lesson.name == "curvature"
        await user.press("escape")
        assert "Curvature" not in user.text


async def test_saving_exporting_and_copying_reproduce_the_screen(cli, tmp_path):
    async with exploring("bowl", method="spsa") as user:
        await user.press("p", "D", "1")  # an unfinished view is not exported
        await user.press("s", "enter")
        await user.press("o", "enter")
        await user.press("y")
        shown, command = user.curves("cost"), user.app.clipboard
        first = (tmp_path / "experiment.toml").read_bytes()
        await user.press("escape", "D", "s", "enter")
        assert "exists" in user.note
        assert (tmp_path / "experiment.toml").read_bytes() == first
        await user.press("enter")
        assert (tmp_path / "experiment.toml").read_bytes() != first
    with open("cost.csv", encoding="utf-8-sig") as file:
        rows = [float(row["y"]) for row in csv.DictReader(file) if row["series"] == "δ=0.001"]
    assert rows == shown["δ=0.001"].y.tolist()
    (tmp_path / "first.toml").write_bytes(first)
    for name, words in {"a.csv": ["first.toml"], "b.csv": shlex.split(command)[1:]}.items():
        assert cli("run", *words, "--export", name).code == 0
        assert (tmp_path / name).read_bytes() == (tmp_path / "cost.csv").read_bytes()


async def test_tuning_is_not_fooled_by_a_bounce_that_ends_low():
    async with exploring("abs") as user:
        await user.press("t")
        await user.until(lambda: "Tuned" in user.status)
        assert np.ptp(user.curves("cost")["forward"].y[-10:]) <= 0.0101


async def test_a_key_steps_on_from_the_delta_that_was_chosen_automatically():
    async with exploring("bowl", delta="auto", noise=1e-4) as user:
        await user.settle()
        chosen = user.panels[-1].sheet.plots[0].guides[0].at
        await user.press("D")
        assert chosen < user.experiment.delta <= 2.5 * chosen


async def test_a_fit_opens_on_its_data_and_parameters(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n0,1\n1,2.9\n2,5.1\n3,7\n")
    async with exploring("y ~ a + b*x", data=str(tmp_path / "d.csv")) as user:
        await user.settle()
        assert all(phrase in user.text for phrase in ("residuals", "standard error", "2.02", "Converged"))


async def test_a_pasted_formula_keeps_all_its_lines():
    async with exploring("bowl", iters=5) as user:
        await user.press("f")
        user.app.post_message(events.Paste("x^2\r\n  + y^2\n\n+ z^2\n"))
        await user.press("enter")
        await user.settle()
        assert user.experiment.problem.reading == "x² + y² + z²"


async def test_random_search_finds_the_random_direction():
    async with exploring("bowl", iters=5) as user:
        await user.press("m", *"random search", "enter")
        assert user.experiment.method.name == "nesterov"


async def test_a_view_about_the_derivative_has_a_verdict_about_it():
    async with exploring("steep-quadratic", size=(80, 24), delta=0.2) as user:
        await user.press("5")
        await user.settle()
        assert user.status.startswith("Rough: at the start")
        await user.press("1")
        await user.settle()
        assert "f =" in user.status
