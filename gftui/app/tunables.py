"""The settings that are tuned by key and slider, and the round values that they step along."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module

from core.model.experiment import Experiment
from core.model.notation import ALPHA_RUNGS, DELTA_FROM_AUTO, DELTA_RUNGS, ladder
from gftui.app.content import compose
from gftui.jobs import shared as jobs
from gftui.jobs.job import Job, JobRunner
from gftui.jobs.scheduler import JobScheduler
from gftui.session.view_state import ViewState

QUICK_SECONDS = 0.06  # a slower run is not worth computing before it is asked for
_QUICK_SCREEN_SECONDS = 1.5  # the same for all the jobs of a screen
_BETAS = (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
_EXPONENTS = (0, 0.101, 0.167, 0.25, 0.333, 0.5, 0.602, 0.75, 1)  # with Spall's, and Kiefer and Wolfowitz's


@dataclass(frozen=True)
class Tunable:
    setting: str
    keys: str  # smaller, larger
    slider_values: tuple[float, ...]
    mantissas: tuple[float, ...] = ()  # in each decade, for keys to go on past the slider's ends
    is_schedule: bool = False  # whose exponent of 0 stands for no setting

    def values(self, experiment: Experiment) -> tuple[float, ...]:
        samples = experiment.problem.samples
        if self.setting != "batch" or samples is None:
            return self.slider_values
        return (*(size for size in self.slider_values if size < samples.count), samples.count)

    def value(self, experiment: Experiment) -> float:
        value = getattr(experiment, self.setting)
        if value is None:
            return self.values(experiment)[-1] if self.setting == "batch" else 0.0
        return DELTA_FROM_AUTO if value == "auto" else float(value)

    def shown(self, experiment: Experiment) -> bool:
        """A schedule takes no room on the screen until there is one."""
        return experiment.uses(self.setting) and (not self.is_schedule or bool(self.value(experiment)))

    def set(self, experiment: Experiment, value: float) -> Experiment:
        if self.setting == "batch":
            return replace(experiment, batch=None if value >= self.values(experiment)[-1] else int(value))
        if self.setting == "directions":
            return replace(experiment, directions=int(value))
        if self.is_schedule and not value:
            return replace(experiment, **{self.setting: None})  # type: ignore[arg-type]
        return replace(experiment, **{self.setting: value})  # type: ignore[arg-type]

    def stepped(self, experiment: Experiment, direction: int) -> Experiment:
        """One step up or down."""
        now, values = self.value(experiment), self.values(experiment)
        if self.mantissas:
            values = _around(self.mantissas, math.floor(math.log10(now)))
        beyond = [value for value in values if direction * (value - now) > 1e-9 * now]
        return self.set(experiment, beyond[0 if direction > 0 else -1]) if beyond else experiment


@lru_cache(maxsize=64)
def _around(mantissas: tuple[float, ...], power: int) -> tuple[float, ...]:
    return ladder(mantissas, min(max(power - 1, -300), 299), max(min(power + 2, 300), -299))


TUNABLES = {
    tunable.setting: tunable
    for tunable in (
        Tunable("delta", "dD", ladder(DELTA_RUNGS, -17, 1), DELTA_RUNGS),
        Tunable("alpha", "aA", ladder(ALPHA_RUNGS, -6, 1), ALPHA_RUNGS),
        Tunable("beta", "bB", _BETAS),
        Tunable("directions", "()", ladder(DELTA_RUNGS, 0, 3)),
        Tunable("delta_decay", "TY", _EXPONENTS, is_schedule=True),
        Tunable("alpha_decay", "ER", _EXPONENTS, is_schedule=True),
        Tunable("batch", "nN", ladder(DELTA_RUNGS, 0, 9)),
    )
}


def _neighbours(experiment: Experiment, setting: str, reach: int) -> Iterator[Experiment]:
    """The nearest first."""
    down = up = experiment
    for _ in range(reach if experiment.uses(setting) else 0):
        down, up = TUNABLES[setting].stepped(down, -1), TUNABLES[setting].stepped(up, 1)
        yield from (down, up)


def look_ahead(
    scheduler: JobScheduler, state: ViewState, shown: list[str], last_adjusted: str, imports: Sequence[str]
) -> None:
    """Have the runs ready that the next few presses of d, D, a or A would ask for, then the views.

    Last come the `imports`, one at a time, so that a key does not wait for them all.
    """
    experiment = state.experiment
    settings = ["alpha", "delta"] if last_adjusted == "alpha" else ["delta", "alpha"]
    near = [*_neighbours(experiment, settings[0], 2), *_neighbours(experiment, settings[1], 1)]
    prepare(scheduler, experiment, near, list(_neighbours(experiment, settings[0], 4))[4:])

    needs_more_than_runs = state.lesson or set(shown) - {"cost", "error", "map"}
    quick = state.cursor is None and scheduler.seconds_wanted < _QUICK_SCREEN_SECONDS
    missing = [_import_job(module) for module in imports if module not in sys.modules]

    def work(runner: JobRunner) -> None:
        for setting in settings if needs_more_than_runs and quick else ():
            for neighbour in _neighbours(experiment, setting, 1):
                compose(state.showing(neighbour), runner, shown)
        for job in missing:
            runner.get(job)

    if (needs_more_than_runs and quick) or missing:
        scheduler.when_idle(work)


def _import_job(module: str) -> Job[str]:
    return Job(("import", module), lambda _: import_module(module).__name__)


def prepare(
    scheduler: JobScheduler,
    present: Experiment,
    likely: Sequence[Experiment],
    possible: Sequence[Experiment] = (),
) -> None:
    """Other values of δ and α, if the present run was quick. `possible` only fills a batch of `likely`."""
    seconds = scheduler.seconds_for(jobs.run(present))
    if present.problem.costly or not present.is_descent or seconds is None or seconds > QUICK_SECONDS:
        return

    def missing(group: Iterable[Experiment | None]) -> list[Experiment]:
        fixed = [e for e in group if e and e.delta != "auto"]
        return [jobs.essential(e) for e in fixed if not scheduler.knows(jobs.run(e))]

    for version in (jobs.essential, jobs.reference_for):
        if needed := missing(map(version, likely)):
            batch = list(dict.fromkeys(needed + missing(map(version, possible))))
            scheduler.work_ahead(jobs.runs_together(batch), batch)
