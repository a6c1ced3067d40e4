"""Advice is true and can be taken as it stands, and a typed formula gets a start and an α that suit it."""

import shlex

import pytest

import gftui
from core.solve import solve
from gftui.cli import main
from gftui.messages.phrases import why_this_start
from gftui.messages.verdicts import explain
from gftui.session.loading import load
from gftui.session.settings import command_words, revised
from tests.experiments import hidden
from tests.piloting import exploring


def following(result):
    return solve(revised(result.experiment, result.verdict.suggestion))


@pytest.mark.parametrize(
    ("settings", "reason", "gain"),
    [
        ({"problem": "quadratic", "dim": 10, "method": "spsa", "alpha": 0.1}, "overshoot", 1e6),
        (
            {"problem": "rosenbrock", "method": "nesterov", "alpha": 0.002, "iters": 12000},
            "delta-scatter",
            10,
        ),
        ({"problem": "100abs(x-y)+(x+y-6)^2", "start": "1,1", "alpha": 1e-4}, "kink", 1e4),
        ({"problem": "rosenbrock"}, "improving", 2),
    ],
)
def test_the_cause_is_named_and_its_remedy_works(settings, reason, gain):
    result = solve(load(settings))
    assert result.verdict.reason == reason
    assert following(result).mean[-1] < result.mean[-1] / gain


@pytest.mark.parametrize(
    ("formula", "setting", "lowest"),
    [("sqrt(x)+abs(y)", "method", 0), ("x^1.5+x+y^2", "method", 0), ("2x-log(x)", "alpha", 1.6931)],
)
def test_after_a_step_out_of_the_domain_the_advice_does_not_lead_out_again(formula, setting, lowest):
    result = solve(load({"problem": formula, "alpha": 5}))
    assert (result.verdict.reason, list(result.verdict.suggestion)) == ("no-value", [setting])
    assert following(result).cost == pytest.approx(lowest, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "why", "lowest"),
    [
        ("abs(x-1)+(y-3)^2", "(1, 1) is on a kink", 0),
        ("100abs(x-y)+(x+y-6)^2", "(1, 1) is on a kink", 0),
        ("max(x-5,0)+10|y-1|", "(1, 1) is a minimum", 0),
        ("(a-1)^2+(b-1)^2+(c-1)^2", "(1, 1, …) is a minimum", 0),
        ("(x-1)^4-(x-1)^2/4", "1 has no slope", -1 / 64),
        ("1/(x-1)^2+(x-1)^2/16", "1 has no value", 0.5),
    ],
)
def test_a_formula_starts_where_a_descent_can_learn_something(formula, why, lowest):
    experiment = load({"problem": formula})
    assert why in why_this_start(experiment)
    result = solve(experiment)
    assert result.best_cost - lowest < (result.mean[0] - lowest) / 10


def test_an_ordinary_formula_starts_at_ones():
    experiment = load({"problem": "(x-2)^2+y^2"})
    assert experiment.start == (1, 1) and not why_this_start(experiment)


@pytest.mark.parametrize(("start", "expected"), [("1,1", (1, 1)), ("y=5", (1, 5))])
def test_a_given_start_is_kept_and_is_in_the_copied_command(start, expected):
    experiment = load({"problem": "abs(x-1)+(y-3)^2", "start": start})
    assert experiment.start == expected and not why_this_start(experiment)
    assert "--start" in shlex.join(command_words(experiment))


@pytest.mark.parametrize(
    "experiment",
    [load({"problem": "(x-1)^2", "start": 1}), hidden(lambda x: x @ x, [0.0, 0.0], alpha=0.1)],
)
def test_a_run_that_leaves_the_minimum_blames_delta_and_not_the_steps(experiment):
    result = solve(experiment)
    assert (result.status, result.verdict.reason) in [("stalled", "delta-bias"), ("stalled", "lower-nearby")]


def test_it_is_said_when_the_start_was_a_minimum():
    result = solve(load({"problem": "(x-1)^2", "start": 1, "method": "central"}))
    assert "start was a minimum" in str(explain(result, "python"))


async def test_one_key_takes_the_advice_and_one_undoes_it():
    async with exploring("bowl", size=(80, 24), delta=0.05) as user:
        await user.settle()
        assert "(press k)" in " ".join(user.text.split())
        await user.press("k")
        await user.settle()
        assert user.experiment.delta < 1e-6
        await user.press("u")
        assert user.experiment.delta == 0.05


async def test_with_no_advice_the_key_says_so():
    async with exploring("quadratic", method="central") as user:
        await user.settle()
        await user.press("k")
        assert "No setting would end lower" in user.status


def test_a_setting_that_has_no_effect_is_pointed_out(capsys):
    assert main(["run", "bowl", "--directions", "5", "--delta", "0.1", "--json"]) == 0
    assert capsys.readouterr().err == "No effect with forward · constant step: --directions.\n"


def test_a_step_that_decays_is_not_called_constant(cli):
    assert "forward · decaying step" in cli("run", "bowl", "--alpha-decay", "0.5").out


@pytest.mark.parametrize("method", ["central", "spsa"])
def test_far_too_small_steps_are_lengthened_rather_than_multiplied(method):
    result = solve(load({"problem": "exp(x)-2x", "method": method, "alpha": 1e-6}))
    assert list(result.verdict.suggestion) == ["alpha"]
    assert following(result).x == pytest.approx([0.693], abs=0.01)


def test_a_bounce_that_ends_at_the_minimum_says_why_it_has_no_advice():
    result = solve(load({"problem": "abs(x-3)+(y+1)^2", "delta": 1e-8, "alpha": 0.02, "iters": 2000}))
    assert result.verdict.status == "oscillating" and not result.verdict.suggestion
    assert explain(result, "python").rest.endswith("happens to end at the lowest cost found.")


def test_a_slight_way_down_is_given_by_its_depth():
    result = solve(hidden(lambda x: 2 + (x[0] - 1) ** 2, [0.0], method="forward", delta=0.02, alpha=0.25))
    assert "misses a way down by 1e-4." in explain(result, "python").rest


@pytest.mark.parametrize("start", [0.5001, 0.503, 0.51, 0.52, 0.54])
def test_a_bounce_that_happens_to_end_low_gets_advice_that_ends_lower_still(start):
    result = solve(
        load({"problem": "abs(x)", "method": "exact", "alpha": 0.1, "start": start + 0.1, "iters": 200})
    )
    assert result.status == "oscillating" and following(result).cost < result.cost


def test_a_longer_run_is_not_the_first_advice_where_the_cost_already_jumps_about():
    settings = {"method": "spsa", "seed": 758, "rule": "heavy-ball", "delta": 0.00169, "iters": 50}
    result = solve(load({"problem": "max(x-5,0)+10|y-1|", **settings}))
    assert result.verdict.alternative == {"iters": 500}
    assert following(result).mean[-1] < result.mean[-1] / 100


def test_a_search_that_has_found_a_deeper_basin_is_not_sent_back_to_auto():
    result = solve(load({"problem": "(x^2-1)^2 + x/2 + y^2", "start": "0.9,1", "method": "random"}))
    assert result.x[0] < 0 and list(result.verdict.suggestion) == ["budget"]
    assert following(result).mean[-1] < result.mean[-1]


def test_on_code_auto_is_advised_from_the_best_point_and_so_keeps_what_was_gained():
    def f(x):
        return float(min((x[0] - 1) ** 2 + 1, (x[0] + 1) ** 2) + x[1] ** 2)

    settings = {"x0": [1.5, 1], "bounds": [(-3, 3)] * 2, "method": "random", "budget": 40}
    first = gftui.minimize(f, **settings)
    assert first.suggestion["start"] == dict(zip("xy", first.x, strict=True)) and first.x[0] < 0
    assert gftui.minimize(f, **settings | first.suggestion).fun == pytest.approx(0, abs=1e-9)
