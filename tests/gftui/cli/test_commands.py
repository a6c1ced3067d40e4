import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

GFTUI = [sys.executable, "-m", "gftui"]


def test_run_gives_the_reference_values_as_json(cli):
    done = cli("run", "rosenbrock", "--delta", "0.001", "--iters", "50000", "--json")
    found = done.json
    assert (done.code, found["names"], found["status"]) == (0, ["x", "y"], "stalled")
    assert [*found["x"], found["cost"]] == pytest.approx([0.793862, 0.629716, 0.0425180], abs=1e-6)
    assert (found["iterations"], found["evaluations"], len(found["history"]["cost_std"])) == (
        50000,
        150000,
        50001,
    )


@pytest.mark.parametrize("iters", [0, 1, 7])
def test_run_prints_a_summary_and_a_plot_for_any_length(cli, iters):
    done = cli("run", "-x^2+x^4", "--start", "-2", "--iters", iters, "--method", "nesterov")
    assert done.code == 0
    assert f"{iters} iteration" in done.out
    assert "┌ cost" in done.out
    assert "\x1b" not in done.out


def test_numbers_that_are_not_finite_are_null(cli):
    found = cli("run", "sqrt(x)", "--alpha", "10", "--json").json
    assert (found["status"], found["cost"], found["history"]["cost_mean"]) == ("diverged", None, [1, None])


@pytest.mark.parametrize(
    "words, gradient",
    [
        ("x^3 --at 2 --method forward --delta 1e-4", [12.00060001]),
        ("abs --at 0 --method forward --delta 0.1", [1]),
        ("abs --at 0 --method backward --delta 0.1", [-1]),
        ("x10+2x2+3x1^2 --at 1,0,0", [6, 2, 1]),
        ("k*x^2 --set k=4 --at x=1 --method exact", [8]),
        ("x^3 --at 2 --method central", [12]),
    ],
)
def test_grad(cli, words, gradient):
    found = cli("grad", *words.split(), "--json").json
    assert found["gradient"] == pytest.approx(gradient, rel=1e-9)
    assert len(found["error"]) == len(found["delta"]) == len(found["status"]) == len(found["names"])


def test_grad_says_how_wrong_it_is_and_why(cli):
    assert cli("grad", "x^2", "--at", "1", "--delta", "0.2", "--json").json["error"] == pytest.approx([0.2])
    lost = cli("grad", "exp(x)", "--at", "1", "--delta", "1e-17", "--json").json
    assert (lost["gradient"], lost["status"]) == ([0], ["unreliable"])
    assert "lost in rounding (x + δ = x)" in lost["message"]
    assert "0 on the left and 1 on the right" in cli("grad", "max(x-2, 0)", "--at", "2").out


def test_sweep_gives_each_cells_final_cost(cli):
    found = cli(
        "sweep", "quadratic", "--grid", 3, "--deltas", "0.01:1", "--alphas", "0.03:3", "--iters", 10, "--json"
    ).json
    delta, alpha = np.meshgrid(found["deltas"], found["alphas"][:2])
    np.testing.assert_allclose(found["cost"][:2], ((1 + delta / 2) * (1 - 2 * alpha) ** 10 - delta / 2) ** 2)
    assert (found["cost"][2], found["diverged"][2]) == ([None] * 3, [1] * 3)
    assert "× diverged" in cli("sweep", "quadratic").out


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("run bowl --delta 0", "above 0"),
        ("run bowl --delta -1e-3", "above 0"),
        ("run bowl --alpha 0,1", "write decimals with a point"),
        ("run bowl --start 1,2,3", "2 variables"),
        ("run x^2 --start 1 2", "left over"),
        ("run ln(x) --start -1", "nan at x = -1"),
        ("run bowl --iters 1e12", "iters must be between"),
        ("run quadratic --dim 99999999", "dim must be between"),
        ("run rosenbrok", "rosenbrock"),
        ("run bowl --method centrl", "Did you mean 'central'?"),
        ("run bowl --detla 1", "--delta"),
        ("run bowl --view lanscape", "Did you mean 'landscape'?"),
        ("run bowl --pin 0.1", "pin: expected"),
        ("run bowl --export a.bmp", "must end in .csv"),
        ("run", "Give one problem"),
        ("run missing.py:f --start 1", "No such file"),
        ("grad bowl --method random", "estimates no gradient"),
        ("sweep bowl --method exact", "both δ and α"),
        ("lesson nope", "no lesson"),
        ("", "gftui run"),
        ("bowl --delta 0", "above 0"),
    ],
)
def test_bad_input_gets_one_line(cli, words, complaint):
    done = cli(*words.split())
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert complaint in done.err


def test_list_and_help_name_everything(cli):
    listed = cli("list", "--json").json
    text, usage = cli("list").out, cli("run", "-h").out
    assert all(entry["name"] in text for entries in listed.values() for entry in entries)
    assert all(
        entry["name"] in usage.replace("-\n", "-").replace(" ", "")
        for entry in listed["methods"] + listed["rules"]
    )
    assert cli("--version").out.startswith("gftui 0.")


@pytest.mark.parametrize(
    "typed, offered",
    [("gftui ro", "rosenbrock"), ("gftui sw", "sweep"), ("gftui run --method ce", "central"),
     ("gftui --bud", "--budget"), ("gftui bowl --view la", "landscape"),
     ("gftui lesson ki", "kink")],
)  # fmt: skip
def test_shell_completion(typed, offered):
    asked = {"_GFTUI_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert subprocess.check_output(GFTUI, env=os.environ | asked, text=True).split() == [f"plain,{offered}"]


@pytest.mark.parametrize(
    "code", ["import gftui; gftui.minimize", "from gftui.cli import main; main(['--help']); main(['list'])"]
)
def test_what_needs_no_screen_loads_none(code):
    heavy = "{'textual', 'plotext', 'scipy', 'matplotlib', 'lark'}"
    check = f"{code}; import sys; sys.exit(sorted({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", check], check=True, stdout=subprocess.DEVNULL)


def test_plotext_draws_without_its_manual():
    """Its manual and tests are private modules. This fails if they are moved, or needed for more."""
    check = """
import sys
from gftui.cli.screen import _import_app
_import_app("gftui.app.explorer")
import numpy as np
from gftui.plot import canvas, geometry, sheet
corner = geometry.Dots(np.array([0]), np.array([0]), np.array([False]))
assert canvas.draw([(sheet.Ink.MAIN, corner)], 2, 1, "braille").lines() == ["⡀ "]
assert sys.modules["plotext"].doc is None and not {"PIL", "unittest"} & set(sys.modules)
import PIL.Image  # for figures
"""
    subprocess.run([sys.executable, "-X", "utf8", "-c", check], check=True)


def test_a_fit_reports_parameters_errors_and_roles(cli, tmp_path):
    (tmp_path / "d.csv").write_text("x;y\n0;1,0\n1;2,9\n2;5,1\n3;7,0\n")
    found = cli("run", "y ~ a + b*x", "--data", "d.csv", "--json").json
    assert found["x"] == pytest.approx([0.97, 2.02])
    assert found["rss"] == pytest.approx(0.018)
    assert found["standard_errors"][1] == pytest.approx((0.009 / 5) ** 0.5)
    assert "columns: y, x; parameters: a, b" in cli("run", "y ~ a + b*x", "--data", "d.csv").out


def test_a_functions_prints_stay_out_of_the_json_and_its_failure_is_exit_1(cli, tmp_path):
    (tmp_path / "m.py").write_text(
        "def f(x):\n    print('hi')\n    return (x[0] - 1) ** 2\ndef g(x):\n    return 1 / 0\n"
    )
    assert cli("run", "m.py:f", "--start", "0", "--json").json["x"] == pytest.approx([1])
    done = cli("run", "m.py:g", "--start", "0", "--json")
    assert (done.code, done.json["status"]) == (1, "failed")
    assert "return 1 / 0" in done.err


SIMULATOR = """
import os, sys, time
with open("log", "a") as log:
    print(sys.argv[1], file=log)
while os.path.exists("hold") and len(open("log").readlines()) > 6:
    time.sleep(0.01)
print((float(sys.argv[1]) - 2) ** 4)
"""


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "kill"])
def test_an_interrupted_run_resumes_to_the_same_answer(cli, tmp_path, ending):
    if ending != "kill" and sys.platform == "win32":
        pytest.skip("needs Unix signals")
    (tmp_path / "sim.py").write_text(SIMULATOR)
    words = ["run", "--command", f"{sys.executable} -S sim.py {{a}}", "--start", "0", "--budget", "30"]
    log, whole = tmp_path / "log", cli(*words, "--json").json
    needed = len(log.read_text().split())
    log.write_text("")
    (tmp_path / "hold").touch()
    # A shell starts a background job with SIGINT ignored.
    heed = (lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) if ending == "SIGINT" else None
    with subprocess.Popen(
        [*GFTUI, *words, "--journal", "j"], stdout=subprocess.PIPE, text=True, preexec_fn=heed
    ) as run:
        while len(log.read_text().split()) < 7:
            assert run.poll() is None
            time.sleep(0.01)
        run.kill() if ending == "kill" else run.send_signal(signal.Signals[ending])
        out, _ = run.communicate()
    if ending != "kill":
        assert run.returncode == 130
        assert "Best so far: f = " in out
        assert "--resume" in out
    (tmp_path / "hold").unlink()
    resumed = cli(*words, "--resume", "j", "--json").json
    assert (resumed["x"], resumed["replayed_calls"]) == (whole["x"], 6)
    assert len(log.read_text().split()) == needed + 1 + resumed["repeated_calls"]


DYING = """
import os
def f(x):
    with open("log", "a") as log:
        log.write("call\\n")
    if os.path.exists("down") and len(open("log").readlines()) > 9:
        raise RuntimeError("licence server down")
    return (x[0] - 1) ** 4 + (x[1] - 2) ** 2
"""


@pytest.fixture
def calls(tmp_path):
    (tmp_path / "m.py").write_text(DYING)
    (tmp_path / "log").touch()
    return lambda: len((tmp_path / "log").read_text().split())


def test_a_function_that_stops_working_ends_the_run_and_is_tried_again_on_resuming(cli, calls, tmp_path):
    (tmp_path / "down").touch()
    done = cli("run", "m.py:f", "--start", "0,0", "--journal", "j", "--json")
    assert (done.code, done.json["status"]) == (1, "failed")
    assert all(phrase in done.err for phrase in ("stopped working", "licence server down", "--resume"))
    assert calls() < 40
    (tmp_path / "down").unlink()
    resumed = cli("run", "m.py:f", "--start", "0,0", "--resume", "j", "--json").json
    assert (resumed["replayed_calls"], resumed["failed_calls"], resumed["status"]) == (9, 0, "converged")


@pytest.mark.parametrize(
    "words",
    ["--view map", "--view error --budget 20", "--journal a.json --export a.json --force"],
)
def test_what_cannot_be_done_is_refused_before_any_call(cli, calls, words):
    assert cli("run", "m.py:f", "--start", "0,0", *words.split()).code == 2
    assert calls() == 0


def test_a_fit_is_refused_as_soon_as_a_call_shows_no_residuals(cli, calls):
    assert (cli("run", "m.py:f", "--start", "0,0", "--view", "fit").code, calls()) == (2, 1)


def test_asking_for_a_step_asks_for_a_descent(cli, calls):
    assert (
        cli("run", "m.py:f", "--start", "0,0", "--delta", "0.1", "--iters", 1, "--json").json["method"]
        == "forward"
    )
    assert cli("run", "m.py:f", "--start", "0,0", "--delta", "auto", "--json").json["method"] == "auto"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_redirected_output_is_utf8_whatever_the_locale(encoding):
    for words, stream in (("run x^2-x", "stdout"), ("sweep bowl --method exact", "stderr")):
        variables = os.environ | {"PYTHONIOENCODING": encoding}
        done = subprocess.run([*GFTUI, *words.split()], env=variables, capture_output=True)
        assert "δ" in getattr(done, stream).decode("utf-8")


def test_an_output_that_is_closed_costs_no_file_and_gets_no_complaint(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    words = [*GFTUI, "run", "abs", "--export", "a.csv"]
    done = subprocess.run(words, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.stderr == "Wrote a.csv\n"
    assert (tmp_path / "a.csv").exists()


def test_an_output_that_cannot_be_written_gets_one_line():
    with open(__file__, "rb") as read_only:
        done = subprocess.run([*GFTUI, "run", "abs"], stdout=read_only, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr[:7], done.stderr.count("\n")) == (1, "gftui: ", 1)
