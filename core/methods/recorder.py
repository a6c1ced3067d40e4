"""Keeps what is drawn of any method's runs: every cost, and the first run's path at each setting."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from core.model.arrays import Array, Mask, Rows
from core.model.experiment import Experiment
from core.model.result import Iterates, Result

PATH_NUMBERS = 1_000_000  # coordinates of a path that are kept; a longer one is thinned
_THINNING = 3  # odd, so that a bounce still shows as one
_SMALL = 512  # numbers in an array that is quicker to copy whole than to slice

Series = list[Array] | Array  # an array for each entry of a block


@dataclass(frozen=True)
class Block:
    """Successive iterates of some lanes. A lane is a run at a setting: run · settings + setting."""

    first: int  # the iteration of the first entry
    lanes: Rows
    points: Series  # each of shape (n, lanes)
    costs: Array | None  # (entries, lanes)
    blown: Mask  # (entries, lanes); a lane ends at its first True
    details: Mapping[str, Series] = field(default_factory=dict)  # fields of `Iterates`, as `points`

    def up_to(self, entry: int) -> "Block":
        kept = slice(entry + 1)
        costs = None if self.costs is None else self.costs[kept]
        details = {name: series[kept] for name, series in self.details.items()}
        return Block(self.first, self.lanes, self.points[kept], costs, self.blown[kept], details)


class Recorder:
    """Lanes may advance together or in turn. One that has ended keeps its cost, unless it blew up."""

    def __init__(self, experiment: Experiment, settings: int = 1) -> None:
        n, entries, lanes = experiment.problem.n, experiment.plan.steps + 1, experiment.plan.runs * settings
        self.settings, self.costly = settings, experiment.problem.costly
        self.costs, self.rows = np.empty((entries, lanes)), 0  # memory is touched only as the run gets there
        self.last, self.held = np.full(lanes, -1), np.full(lanes, np.nan)
        self.ends, self.end_costs = np.empty((n, lanes), order="F"), np.empty(lanes)
        self.best_x, self.best_cost = np.empty((n, settings)), np.full(settings, np.inf)
        self.stride = (entries * n // PATH_NUMBERS) | 1
        self.kept: dict[str, Array] = {}  # by field of `Iterates`, of shape (entries, n, settings)

    def add(self, block: Block) -> None:
        assert block.costs is not None
        entries, lanes, costs = len(block.points), block.lanes, block.costs
        last, blown = np.full(len(lanes), entries - 1), block.blown.any(axis=0)
        if blown.any():
            last = np.where(blown, block.blown.argmax(axis=0), last)
            costs = np.where(np.arange(entries)[:, None] > last, np.nan, costs)
        self._add_costs(block.first, lanes, costs)
        self.held[lanes] = np.where(blown, np.nan, costs[-1])
        for entry in set(last.tolist()):
            # Where a black box failed, the run ends at the last point that had a value.
            ending = (last == entry) & ~(self.costly & np.isnan(costs[entry]))
            self.ends[:, lanes[ending]] = block.points[entry][:, ending]
            self.end_costs[lanes[ending]] = costs[entry, ending]
        self.last[lanes] = block.first + last
        if len(settings := lanes[lanes < self.settings]):  # lanes are in order of run
            self._add_first_runs(block, settings, costs[:, : len(settings)])

    def _add_costs(self, first: int, lanes: Rows, costs: Array) -> None:
        end = first + len(costs)
        self.costs = _grown(self.costs, end)
        if len(lanes) == len(self.held):
            self.costs[first:end] = costs
        else:
            self.costs[self.rows : end] = self.held
            self.costs[first:end, lanes], self.costs[end : self.rows, lanes] = costs, costs[-1]
        self.rows = max(self.rows, end)

    def _add_first_runs(self, block: Block, settings: Rows, costs: Array) -> None:
        lowest = np.where(np.isnan(costs), np.inf, costs).argmin(axis=0)
        for column, (setting, entry) in enumerate(zip(settings, lowest, strict=True)):
            if costs[entry, column] < self.best_cost[setting]:
                self.best_cost[setting] = costs[entry, column]
                self.best_x[:, setting] = block.points[entry][:, column]
        while (block.first + len(costs)) // self.stride * len(self.ends) > 2 * PATH_NUMBERS:
            self.stride *= _THINNING
            self.kept = {name: kept[::_THINNING].copy() for name, kept in self.kept.items()}
        skip = -block.first % self.stride
        first, count = (block.first + skip) // self.stride, len(range(skip, len(costs), self.stride))
        series = {"points": block.points, **block.details}
        for name in {*self.kept, *series} if count else ():
            if name not in self.kept:
                self.kept[name] = np.empty((-(-len(self.costs) // self.stride), *self.best_x.shape))
                self.kept[name][:first] = np.nan
            kept = self.kept[name] = _grown(self.kept[name], first + count)
            width = 1 if name == "directions" else len(settings)  # a run has the same at every setting
            values = _leading(series[name][skip :: self.stride], width) if name in series else np.nan
            kept[first : first + count, :, settings] = values

    def result(
        self, experiment: Experiment, setting: int, calls: Array, evaluations: int, extra_evaluations: int
    ) -> Result:
        """The runs so far at one of the settings, not yet diagnosed."""
        lanes = np.arange(setting, len(self.last), self.settings)
        lanes = lanes[self.last[lanes] >= 0]
        count, costs = self.last[setting] // self.stride + 1, self.costs[: self.last[lanes].max() + 1]
        series = {name: kept[:count, :, setting].T.copy() for name, kept in self.kept.items()}
        # A copy could double the memory. Runs this large go in turn, so only the last few can still change.
        shared = self.ends.size > PATH_NUMBERS and len(lanes) == lanes[-1] + 1
        return Result(
            experiment,
            costs=costs if len(lanes) == len(self.last) else costs.take(lanes, axis=1),
            calls=calls,
            path=Iterates(np.arange(count) * self.stride, **series),
            ends=self.ends[:, : len(lanes)] if shared else self.ends[:, lanes],
            end_costs=self.end_costs[lanes],
            best_x=self.best_x[:, setting].copy(),
            best_cost=float(self.best_cost[setting]),
            evaluations=evaluations,
            extra_evaluations=extra_evaluations,
        )


def _grown(rows: Array, count: int) -> Array:
    if count <= len(rows):
        return rows
    return np.concatenate([rows, np.empty((max(count - len(rows), len(rows)), *rows.shape[1:]))])


def _leading(arrays: Series, count: int) -> Array:
    """The first columns of each array, stacked."""
    if isinstance(arrays, np.ndarray):
        return arrays[:, :, :count]
    return (
        stack(arrays)[:, :, :count] if arrays[0].size <= _SMALL else np.array([a[:, :count] for a in arrays])
    )


def stack(arrays: list[Array]) -> Array:
    """`np.array(arrays)`, read-only, in half the time where they are many and small."""
    joined = np.frombuffer(b"".join(map(np.ndarray.tobytes, arrays)), arrays[0].dtype)
    return joined.reshape(len(arrays), *arrays[0].shape)
