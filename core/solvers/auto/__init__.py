"""Minimise with nothing to tune: quasi-Newton descent on differences whose δ follows the noise."""

import numpy as np

from core.solvers.auto.descent import Diverged, descend
from core.solvers.auto.differences import calibrate, lengths_for, pairs, probe
from core.solvers.auto.objective import Objective, OutOfBudget
from core.solvers.auto.site import Site
from core.solvers.protocol import Outcome, Status, Task


def solve(task: Task) -> Outcome:
    objective = Objective(task)
    site = Site(objective, task.start_cost, task.rng)
    with np.errstate(all="ignore"):
        status, message = _run(site)
    return Outcome(objective.whole(site.x), site.cost, status, message)


def _run(site: Site) -> tuple[Status, str]:
    if site.n == 0:
        return "converged", "The bounds fix every variable, so there is nothing to choose."
    try:
        site.measure_noise()
        while True:
            before = site.cost
            descend(site, calibrate(site))
            site.measure_noise()
            if before - site.cost < max(3 * site.noise, 1e-20 * (site.start_cost - site.cost)):
                break
        if (probe(site, pairs(site, lengths_for(site, 1e4 * site.noise))) > 5 * site.noise).all():
            return "converged", "The function rises in every direction from here."
        return "stalled", "The function does not rise in every direction from here; try another start."
    except OutOfBudget:
        return "unfinished", "The budget ran out before a minimum was confirmed; raise it."
    except Diverged:
        return "diverged", "The function keeps falling without limit; check its sign, or add bounds."
