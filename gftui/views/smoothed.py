"""The function that a difference really descends: f averaged between the probes.

The estimate (f(x+δ) − f(x))/δ is the exact slope of the mean of f over [x, x+δ]. With several
variables no single such function need exist, so it is drawn along one coordinate.
"""

from typing import NamedTuple

import numpy as np

from core.notation import number, round_down
from core.problem import Array
from gftui import jobs
from gftui.plot.spec import Axis, Curve, Ink, Mark, Plot, Sheet
from gftui.scene import Scene
from gftui.study import Study
from gftui.views.common import difference, held_fixed
from gftui.views.landscape import lowest_point

_POINTS_PER_DELTA = (8, 128)  # on a black box, and otherwise


class Smoothed(NamedTuple):
    centre: Array  # the minimum of f
    offsets: Array  # from it, along the coordinate
    f: Array
    smoothed: Array

    def lowest(self) -> tuple[float, float]:
        """The offset and value of the smoothed function's minimum."""
        at = int(np.where(np.isnan(self.smoothed), np.inf, self.smoothed).argmin())
        return float(self.offsets[at]), float(self.smoothed[at])


def smooth(scene: Scene, study: Study) -> Smoothed:
    experiment, i = scene.experiment, scene.coordinates[0]
    (estimator, delta), centre = difference(scene, study, i), lowest_point(scene, study)
    centre = experiment.x0 if centre is None else centre
    count = _POINTS_PER_DELTA[experiment.problem.calls is None]
    # A round width, which holds for a few steps of δ.
    half = (
        int(count * round_down(min(max(4.6 * delta, 1e-300), 1e300), (1, 3)) / delta)
        if delta > 1e-300
        else count
    )
    offsets = np.arange(-half - count * estimator.behind, half + count * estimator.ahead + 1, dtype=float)
    offsets *= delta / count
    f = study.get(jobs.slice_job(experiment, centre, i, centre[i] + offsets))
    weights = np.concatenate([[0.5], np.ones(count * estimator.span - 1), [0.5]])
    shown = slice(count * estimator.behind, len(f) - count * estimator.ahead)
    return Smoothed(centre, offsets[shown], f[shown], np.convolve(f, weights / weights.sum(), "valid"))


def draw(scene: Scene, study: Study) -> Sheet:
    experiment, i = scene.experiment, scene.coordinates[0]
    found, (estimator, delta) = smooth(scene, study), difference(scene, study, i)
    name, centre, base = experiment.problem.names[i], found.centre[i], found.f[len(found.f) // 2]
    shift, value = found.lowest()
    across = f"{name} {'+' if centre < 0 else '−'} {number(abs(centre), 4)}" if centre else name
    up = "f − its minimum" if base else "f"
    with np.errstate(all="ignore"):
        curves = (
            Curve("f", found.offsets, found.f - base, Ink.REFERENCE, "dashed"),
            Curve("smoothed", found.offsets, found.smoothed - base),
        )
        marks = Mark("", 0, 0, Ink.GOOD, "✚"), Mark("its minimum", shift, value - base, Ink.MAIN)
    plot = Plot(
        f"{up} by {across}, and the function really minimised",
        Axis(across, span=(found.offsets[0], found.offsets[-1])),
        Axis(up),
        curves,
        marks,
    )
    ends = f"{name}{'−δ' * estimator.behind} to {name}{'+δ' * estimator.ahead}"
    moved = f"is shifted by {number(shift, 2)}" if shift else "is not shifted"
    note = f"With δ = {number(delta)}, {estimator.name} gives the exact slope of the mean of f from {ends}."
    note += f" Its minimum {moved}."
    return Sheet((plot,), note + held_fixed(experiment, found.centre, i))
