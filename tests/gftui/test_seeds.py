"""Common random numbers, for simulations whose mean is known in closed form."""

import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import gftui


def bowl(x):
    return (x[0] - 1) ** 2 + 3 * np.cosh(x[1] + 0.5)


def offset(x, seed):
    """Its noise cancels wholly in a difference."""
    return bowl(x) + np.random.default_rng(seed).normal()


def shifted(x, seed=None):
    """Each seed has a minimum of its own, about 0.7 from the mean's at 1, 1."""
    return np.sum((x - 1 - np.random.default_rng(seed).normal(0, 0.5, 2)) ** 2)


def shortages(x, seed):
    """Flat between its jumps, though the mean falls."""
    return np.mean(np.random.default_rng(seed).normal(size=300) > x[0])


def seeds_given(**settings):
    seeds = []
    gftui.minimize(lambda x, seed: seeds.append(seed) or offset(x, seed), [3, 2], **settings)
    return seeds


@pytest.mark.parametrize(("method", "probes"), [("forward", 3), ("central", 4), ("spsa", 2)])
def test_each_step_of_each_run_has_one_seed_of_its_own(method, probes):
    settings = {"method": method, "iters": 5, "runs": 2, "alpha": 0.01}
    seeds = seeds_given(**settings)
    steps = seeds[: 10 * (probes + (method != "forward"))]  # which has the cost at x among its probes
    assert [count for count in Counter(steps).values() if count > 1] == [probes] * 10
    assert seeds == seeds_given(**settings) and not set(seeds) & set(seeds_given(**settings, seed=1))
    assert all(type(seed) is int and 0 < seed < 2**31 - 1 for seed in seeds)


def test_a_descent_goes_as_it_would_without_noise_that_cancels():
    settings = {"method": "central", "iters": 20, "alpha": 0.05}
    noisy, plain = (gftui.minimize(f, [3, 2], **settings) for f in (offset, bowl))
    np.testing.assert_allclose(noisy.x, plain.x, atol=1e-9)


@pytest.mark.parametrize(
    ("f", "x", "bounds", "truth", "largest_error"),
    [
        (offset, [3, 2], None, [4, 3 * np.sinh(2.5)], 1e-6),
        (offset, [3, 2], [(3, 4), (0, 2)], [4, 3 * np.sinh(2.5)], 1e-6),
        (shifted, [6, -4], None, [10, -10], 1),
        (shortages, [1], None, [-norm.pdf(1)], 0.1),
    ],
)
def test_the_gradient_is_that_of_the_mean(f, x, bounds, truth, largest_error):
    found = [gftui.gradient(f, x, bounds=bounds, seed=seed) for seed in range(20)]
    assert np.mean([abs(slope.value - truth) <= slope.error for slope in found]) >= 0.9
    assert max(slope.error.max() for slope in found) < largest_error


def test_a_jacobian_shares_its_seeds_too():
    found = gftui.jacobian(lambda x, seed: [offset(x, seed), offset(x, seed + 1) - bowl(x) + x[0], 7], [3, 2])
    assert (abs(found.value - [[4, 3 * np.sinh(2.5)], [1, 0], [0, 0]]) <= found.error).all()
    assert found.error.max() < 1e-6


def test_a_kink_shows_through_the_noise():
    slope = gftui.derivative(lambda x, seed: abs(x - 1) + x + np.random.default_rng(seed).normal(), 1)
    assert (slope.status, round(slope.left, 3), round(slope.right, 3)) == ("kink", 0, 2)


@pytest.mark.parametrize("budget", [1, 6, 15, 40])
def test_a_small_budget_holds(budget):
    assert gftui.gradient(offset, [3, 2], budget=budget).evaluations <= budget
    assert gftui.minimize(offset, [3, 2], budget=2 * budget).nfev <= 2 * budget


def test_auto_goes_below_noise_that_cancels():
    found = gftui.minimize(offset, [3, 2])
    assert found.success and found.x == pytest.approx([1, -0.5], abs=1e-4)
    assert gftui.minimize(offset, [3, 2], budget=150).x == pytest.approx([1, -0.5], abs=1e-3)


def test_auto_does_not_take_one_seeds_minimum_for_the_minimum():
    found = [gftui.minimize(shifted, [6, -4], seed=seed) for seed in range(5)]
    assert all(end.success and np.hypot(*(end.x - 1)) < 0.3 and end.fun > 0.3 for end in found)


def test_a_seed_that_the_user_has_fixed_is_left_alone():
    seen = set()

    def f(x, seed=None):
        seen.add(seed)
        return x @ x

    gftui.minimize(f, [1], args=(7,), budget=5)
    gftui.minimize(lambda x, seed=42: f(x, seed), [1], budget=5)
    gftui.minimize(lambda rows, seed=None: [f(x, seed) for x in rows], [1], vectorized=True, budget=5)
    assert seen == {7, 42, None}
    gftui.minimize(lambda x, scale, *, seed: scale * f(x, seed), [1], args=(2,), budget=20)
    assert len(seen) > 4


def test_residuals_and_constraints_see_the_mean():
    def residuals(x, seed):
        return x - 1 + np.random.default_rng(seed).normal(0, 0.01, 2)

    assert gftui.least_squares(lambda x, seed: np.append(residuals(x, seed), 1), [3, 2]).x == pytest.approx(
        [1, 1], abs=0.1
    )
    limit = {"type": "ineq", "fun": lambda x: x[0] - 2}
    found = gftui.minimize(lambda x, seed: np.sum(residuals(x, seed) ** 2), [3, 2], constraints=limit)
    assert found.x == pytest.approx([2, 1], abs=0.1)


def test_a_resumed_or_parallel_run_ends_as_the_plain_one(tmp_path):
    whole = gftui.minimize(shifted, [6, -4], method="central", iters=12, budget=61)
    gftui.minimize(shifted, [6, -4], method="central", iters=4, budget=21, journal=tmp_path / "j")
    resumed = gftui.minimize(shifted, [6, -4], method="central", iters=12, budget=61, resume=tmp_path / "j")
    assert resumed.x.tolist() == whole.x.tolist()
    for line in map(json.loads, (tmp_path / "j").read_text().splitlines()[1:]):
        assert shifted(np.array(line["x"]), line["seed"]) == line["cost"]
    with ThreadPoolExecutor(3) as pool:
        parallel = gftui.minimize(shifted, [6, -4], method="central", iters=12, executor=pool)
    assert parallel.x.tolist() == whole.x.tolist()


def test_a_resumed_search_makes_no_call_but_its_checks(tmp_path):
    first = gftui.minimize(shifted, [6, -4], budget=200, journal=tmp_path / "j")
    before = (tmp_path / "j").read_text()
    again = gftui.minimize(shifted, [6, -4], budget=200, resume=tmp_path / "j")
    assert (tmp_path / "j").read_text() == before and again.x.tolist() == first.x.tolist()


def test_a_journal_without_seeds_goes_on_without_them(tmp_path):
    gftui.minimize(shifted, [6, -4], args=(None,), budget=20, journal=tmp_path / "j")
    before = (tmp_path / "j").read_text().splitlines()
    gftui.minimize(shifted, [6, -4], budget=40, resume=tmp_path / "j")
    after = list(map(json.loads, (tmp_path / "j").read_text().splitlines()))
    assert len(before) < len(after) <= 41 and not any("seed" in line for line in after)


@pytest.mark.parametrize("source", ["command", "template", "file"])
def test_programs_and_files_get_seeds(cli, source):
    formula = "3 * float(a) + random.Random(int(seed)).random()"
    Path("model.py").write_text(f"import random\ndef cost(x, seed): [a] = x; return {formula}")
    Path("sim.py").write_text(
        f"import random, sys\na, seed = sys.argv[1:] or ('{{a}}', '{{seed}}')\nprint({formula})"
    )
    python = f'"{sys.executable}" -I -S sim.py'
    words = {
        "command": ["--command", f"{python} {{a}} {{seed}}"],
        "template": ["--command", python, "--template", "sim.py"],
        "file": ["model.py:cost"],
    }[source]
    found = cli(
        "run", *words, "--start", "a=1", "--alpha", 0.1, "--iters", 2, "--budget", 20, "--jobs", 2, "--json"
    )
    assert found.json["names"] == ["a"] and found.json["x"] == pytest.approx([0.4])


@pytest.mark.parametrize("start", ["1,5", "a=1,seed=5"])
def test_a_seed_with_a_start_is_a_variable(cli, start):
    command = f'"{sys.executable}" -I -S -c "import sys; print(sys.argv[2])" {{a}} {{seed}}'
    found = cli("run", "--command", command, "--start", start, "--budget", 1, "--json").json
    assert (found["names"], found["cost"]) == (["a", "seed"], 5)
