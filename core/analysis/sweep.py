"""The δ×α map: the final cost over a grid, from coarse to fine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from core.analysis.minimum import lowest_point_of
from core.evaluation.lanes import LaneEvaluator
from core.methods.descent.loop import descend
from core.model.arrays import Array
from core.model.errors import InputError
from core.model.experiment import Experiment
from core.model.progress import Progress, quiet
from core.model.result import has_diverged
from core.model.standard_form import standard_form

SIZE, BLACK_BOX_SIZE, MAX_SIZE = 32, 6, 256
_BATCH_NUMBERS = 25_600  # coordinates in one batch of cells: what stays in cache
_FIRST_BATCH = 16  # cells; each later batch halves the spacing, since a small one is mostly numpy's overhead
_BELOW, _ABOVE = 300, 30  # the range of α, as factors of the usual one: past 30 nearly everything diverges
_AS_GOOD = 0.05  # of the way down to the floor: cells within this of the best do about as well
_ROUNDING = 1e-14  # of a cost
_DELTAS_PER_NEIGHBOUR = 16  # a δ is judged with one more on each side for so many in the grid


@dataclass(frozen=True)
class SettingsGrid:
    deltas: tuple[float, ...]
    alphas: tuple[float, ...]


@dataclass(frozen=True)
class CostMap:
    """Arrays have a row per α and a column per δ. A cell not yet run repeats a neighbour."""

    grid: SettingsGrid
    costs: Array  # the mean over the runs that did not diverge
    diverged: Array  # the share of the runs
    done: float  # the share of the cells
    floor: float | None  # the minimum, if it is known or has been found

    def best(self) -> tuple[float, float, float] | None:
        """δ, α and the cost of a lowest cell in which no run diverged.

        Rounding is sometimes lucky, so each δ is judged with its neighbours, and of those that do about
        as well as any, the middle one is taken. A cell that touches a diverged one is a last resort.
        """
        costs = np.where(self.diverged == 0, self.costs, np.inf)
        reach = len(self.grid.deltas) // _DELTAS_PER_NEIGHBOUR
        padded = np.pad(costs, ((0, 0), (reach, reach)), mode="edge")
        padded[:, :reach] = np.inf  # the smallest δs have no neighbours to vouch for them
        judged = sliding_window_view(padded, 2 * reach + 1, axis=1).max(axis=2)
        beside_diverged = sliding_window_view(np.pad(self.diverged > 0, 1), (3, 3)).any(axis=(2, 3))
        safe = np.where(beside_diverged & bool(reach), np.inf, judged)
        judged = next((cells for cells in (safe, judged) if np.isfinite(cells.min())), costs)
        row, lowest = int(judged.min(axis=1).argmin()), float(judged.min())
        if not np.isfinite(lowest):
            return None
        floor = costs.min() if self.floor is None else self.floor
        slack = _AS_GOOD * abs(lowest - floor) + _ROUNDING * abs(lowest)
        good = np.flatnonzero(judged[row] <= lowest + slack * bool(reach))
        column = int(good[len(good) // 2])
        return self.grid.deltas[column], self.grid.alphas[row], float(costs[row, column])


def grid_for(
    experiment: Experiment,
    size: int | None = None,
    deltas: tuple[float, float] | None = None,
    alphas: tuple[float, float] | None = None,
) -> SettingsGrid:
    """By default the ranges hold still while δ and α are tuned inside them."""
    if not (experiment.uses("delta") and experiment.uses("alpha")):
        raise InputError(
            "The δ×α map needs a method that uses both δ and α, such as forward with a constant step."
        )
    if size is None:
        size = BLACK_BOX_SIZE if experiment.problem.costly else SIZE
    if not 2 <= size <= MAX_SIZE:
        raise InputError(f"The grid must have between 2 and {MAX_SIZE} cells a side, not {size:,}.")
    usual = experiment.problem.alpha or Experiment.alpha
    while not usual / _BELOW <= experiment.alpha <= usual * _ABOVE:
        usual *= 1000 if experiment.alpha > usual else 0.001
    ranges = deltas or (1e-15, 1.0), alphas or (usual / _BELOW, usual * _ABOVE)
    if not all(0 < low < high < np.inf for low, high in ranges):
        raise InputError("A range must run from a number above 0 to a larger one.")
    return SettingsGrid(
        *(tuple(float(f"{v:.3g}") for v in np.geomspace(low, high, size)) for low, high in ranges)
    )


def final_costs(
    experiment: Experiment,
    deltas: Array,
    alphas: Array,
    tick: Callable[[], None],
    tail: int = 1,
    give_up: bool = False,
) -> tuple[Array, Array]:
    """At each pair of δ and α, the mean final cost of the runs that survive and the share that do not.

    A run's final cost is the worst of its last `tail`. With `give_up`, one run that blows up may end
    the others at its setting, so a share tells only whether any diverged, and a cost holds only if none did.
    """
    experiment = standard_form(experiment)
    black_box = experiment.problem.costly  # its costs are recorded, to work round failed calls
    costs = np.full(experiment.plan.runs * len(alphas), np.nan)
    worst, tail_begins = np.full(len(costs), -np.inf), experiment.plan.steps + 1 - tail
    start_cost = np.nan if black_box else experiment.start_cost()
    record_from = 0 if black_box else tail_begins
    for block in descend(experiment, LaneEvaluator(experiment), deltas, alphas, record_from, give_up):
        if block.costs is not None:
            start_cost = float(block.costs[0, 0]) if black_box and not block.first else start_cost
            costs[block.lanes] = np.where(
                black_box & np.isnan(block.costs[-1]), costs[block.lanes], block.costs[-1]
            )
            late = np.fmax.reduce(block.costs[max(0, tail_begins - block.first) :], initial=-np.inf)
            worst[block.lanes] = np.fmax(worst[block.lanes], late)
        tick()
    by_run = np.maximum(costs, worst).reshape(experiment.plan.runs, -1)
    diverged = has_diverged(by_run, start_cost, experiment)
    with np.errstate(all="ignore"):
        return np.where(diverged, 0, by_run).sum(axis=0) / (~diverged).sum(axis=0), diverged.mean(axis=0)


def sweep(
    experiment: Experiment, grid: SettingsGrid, progress: Progress[CostMap] = quiet, give_up: bool = False
) -> CostMap:
    """`give_up` is as for `final_costs`, and is enough for a picture."""
    deltas, alphas = np.meshgrid(grid.deltas, grid.alphas)
    costs, diverged = np.full((2, *deltas.shape), np.nan)
    rows, columns = np.indices(deltas.shape)
    # Every 8th cell first, then every 4th, and so on; each stands in for those up to the next.
    strides = np.gcd(np.gcd(rows, columns), 8)
    order = np.argsort(-strides, axis=None, kind="stable")
    most = max(1, _BATCH_NUMBERS // (experiment.plan.runs * experiment.problem.n))
    done, floor = 0, lowest_point_of(experiment)[1]
    shown = CostMap(grid, costs.copy(), diverged.copy(), 0.0, floor)

    def so_far() -> CostMap:
        return shown

    while done < order.size:
        # A black box's batches stay small, so that its picture fills in as the calls are paid for.
        size = _FIRST_BATCH if experiment.problem.costly else max(_FIRST_BATCH, 3 * done)
        cells = order[done : done + min(size, most)]
        found = final_costs(
            experiment, deltas.flat[cells], alphas.flat[cells], lambda: progress(so_far), give_up=give_up
        )
        for cell, cost, share in zip(cells, *found, strict=True):
            row, column, stride = rows.flat[cell], columns.flat[cell], strides.flat[cell]
            patch = slice(row, row + stride), slice(column, column + stride)
            costs[patch], diverged[patch] = cost, share
        done += len(cells)
        undercut = floor is not None and (costs < floor - 1e-9 * abs(floor)).any()  # by another basin
        shown = CostMap(grid, costs.copy(), diverged.copy(), done / order.size, None if undercut else floor)
        progress(so_far)
    return shown
