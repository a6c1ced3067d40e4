"""Imports are most of the time to the explorer's first plot, so what is on the way there is listed."""

import subprocess
import sys

from gftui.cli.screen import _stand_in
from tests.terminal import Terminal

# As the explorer starts, but with the views' imports alone: jobs import as they go, in their own time.
START = """
import sys
from gftui.cli import main, screen

def launch(*_):
    import gftui.views.cost, gftui.views.error
    print(*sys.modules, file=open(sys.argv[1], "w"), flush=True)

screen.launch = launch
main(["rosenbrock", "--method", "nesterov"])
"""
LIBRARIES = {"click", "numpy", "plotext", "rich", "textual", "typing_extensions"}
ONLY_WHEN_USED = (
    "core.analysis.fit_summary", "core.analysis.race", "core.derivatives.gradient",
    "core.evaluation.ledger", "core.methods.constrained", "core.methods.least_squares",
    "core.methods.quasi_newton", "core.model.structure", "core.sources.formula", "gftui.api",
    "gftui.app.dialogs", "gftui.lessons", "gftui.plot.figure", "numpy.ma", "textual.widgets._tree",
)  # fmt: skip
MOST_OWN_MODULES = 140  # each delays the plot by about 0.2 ms, and each dataclass in it by 0.4 ms


def test_the_explorer_starts_without_what_its_first_plot_does_not_need(tmp_path):
    with Terminal([sys.executable, "-c", START, tmp_path / "modules"]) as terminal:
        assert terminal.exit_code() == 0, terminal.text
    of_python = subprocess.check_output([sys.executable, "-c", "import sys; print(*sys.modules)"], text=True)
    modules = set((tmp_path / "modules").read_text().split()) - set(of_python.split())
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
    assert {package for package in packages if package[0] != "_"} <= {"core", "gftui", *LIBRARIES}
    assert [name for name in ONLY_WHEN_USED if name in modules] == []
    assert 50 < sum(module.startswith(("core.", "gftui.")) for module in modules) <= MOST_OWN_MODULES


def test_a_library_that_wants_more_of_a_module_that_was_left_out_gets_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "colorsys", _stand_in("colorsys", "rgb_to_hls"))
    from colorsys import rgb_to_hls, rgb_to_hsv

    assert rgb_to_hls is None and rgb_to_hsv(1, 0, 0) == (0, 1, 1)
    assert sys.modules["colorsys"].rgb_to_hls
