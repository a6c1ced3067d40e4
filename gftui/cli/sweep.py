"""gftui sweep."""

import math
from dataclasses import replace

from core.analysis.sweep import CostMap, SettingsGrid, grid_for
from core.model.experiment import Experiment
from gftui.cli import INTERRUPTED, output
from gftui.cli.budget import SharedBudget
from gftui.cli.meter import Meter
from gftui.cli.opening import Arguments, opened, save_if_asked
from gftui.messages.phrases import headline, interruption, method_of
from gftui.plot.numbers import strict_json
from gftui.plot.sheet import Ink
from gftui.session.parsing import as_count, as_range
from gftui.session.settings import USUAL_DESCENT, naming
from gftui.views.map import map_job, map_sheet


def sweep_command(arguments: Arguments) -> int:
    output.check_exports(arguments)
    with opened(arguments) as state:
        experiment, problem = state.experiment, state.experiment.problem
        if not experiment.is_descent and "method" not in arguments:
            experiment = replace(experiment, method=USUAL_DESCENT)
        grid, state = _grid(experiment, arguments), replace(state, experiment=experiment, view="map")
        shares = SharedBudget(state, lambda s, runner: runner.get(map_job(s.experiment, grid)))
        save_if_asked(state, arguments)
        experiment = shares.state.experiment
        job = map_job(experiment, grid)
        meter = Meter[CostMap](
            problem, job.calls, lambda m: (m.done, problem.signed((m.best() or (0, 0, math.nan))[2]))
        )
        try:
            with meter:
                found = job.run(meter)
        except KeyboardInterrupt:
            if meter.latest is None:
                return output.interrupted(problem, arguments)
            found = meter.latest()
        sheet = map_sheet(experiment, found)
        if found.done == 1:
            output.export_if_asked(sheet, headline(experiment), arguments)
        message = sheet.note if found.done == 1 else interruption(problem)
        if "json" in arguments:
            cell = found.best()
            best = cell and {"delta": cell[0], "alpha": cell[1], "cost": problem.signed(cell[2])}
            cells = {"cost": problem.signed(found.costs), "diverged": found.diverged, "done": found.done}
            print(strict_json(vars(found.grid) | cells | {"best": best, "message": message}))
        else:
            heading = f"{problem.reading}: {method_of(experiment)}, {experiment.plan.steps:,} iterations"
            output.say([[(heading, Ink.STRONG)]])
            output.show(sheet, arguments)
            output.say([[(message, Ink.WARNING)]] * (found.done < 1))
        return INTERRUPTED if found.done < 1 else 0


def _grid(experiment: Experiment, arguments: Arguments) -> SettingsGrid:
    with naming("grid"):
        size = as_count(arguments["grid"]) if "grid" in arguments else None
    ranges = {}
    for name in arguments.keys() & {"deltas", "alphas"}:
        with naming(name):
            ranges[name] = as_range(arguments[name])
    return grid_for(experiment, size, **ranges)
