"""What the search knows: its point, the noise and slopes there, and the best point so far."""

from dataclasses import replace

import numpy as np

from core.methods.constrained.differences import AxisDifferences, differences
from core.methods.constrained.functions import Functions, Point
from core.methods.constrained.noise import OutputNoiseEstimator
from core.methods.constrained.subproblem import Linearised
from core.methods.quasi_newton.noise_model import TINY
from core.methods.quasi_newton.state import VISIBLE
from core.methods.solver import Task
from core.model.arrays import COST_ROUNDING, EPSILON, Array, Mask
from core.model.constraints import Standing, standings
from core.model.result import Step

_FTOL, _FTOL_SHARE = 1e-9, 1e-3  # a gain not worth a step: of the cost's variation, or of a given tolerance
# Violations that count as none, relative to a constraint's terms: at a minimum, and at any other point.
TIGHT, LOOSE = 1e-10, 1e-7
_AT_ZERO = 1e-4  # of a variable's size: what its term is taken to be, where the variable is 0
_FURTHEST = 100  # sizes: a constraint with next to no slope is taken to be no further away than this
_EXPLICIT_STEP, _EXPLICIT_ERROR = 1e-6, 1e-9  # relative: of a difference that takes no call, and its slope


class SqpState:
    """Vectors over values have the cost first, then the slacks, then any residuals."""

    def __init__(self, task: Task) -> None:
        self.task, self.functions = task, Functions(task)
        functions, x = self.functions, self.functions.objective.start
        self.variables, self.slacks, self.n = functions.variables, functions.slacks, len(x)
        outputs = task.start_outputs
        assert outputs is not None
        self.point = self.best = Point(x, outputs, functions.values(x[None], outputs[None])[0])
        self.scale = self.variables.scale
        self.noise_estimator = OutputNoiseEstimator(functions, self.call, task.rng, len(outputs))
        self.noise = np.zeros(len(self.point.values))  # standard deviations
        shape = len(self.noise), self.n
        self.jacobian, self.errors, self.curvatures = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.found: AxisDifferences | None = None
        self.central = False
        self.measured = True  # whether the slopes are from differences at this point
        self.multipliers = np.zeros(len(functions.constraints))

    @property
    def size(self) -> Array:
        """The unit of every relative length."""
        return np.asarray(np.maximum(abs(self.point.x), self.scale))

    @property
    def norms(self) -> Array:
        """The unit of each constraint: how much it changes over the variables' sizes."""
        lengths = np.hypot.reduce(self.jacobian[self.slacks] * self.size, axis=1, initial=0.0)
        least = abs(self.point.values[self.slacks]) / _FURTHEST + TINY**0.5
        return np.asarray(np.maximum(lengths, least))

    @property
    def steepness(self) -> float:
        """The length of the cost's gradient, in units of the sizes."""
        return float(np.linalg.norm(self.jacobian[0] * self.size))

    @property
    def residuals(self) -> Array:
        """Empty, unless the cost is the sum of their squares."""
        return self.point.values[self.functions.residuals]

    @property
    def variation(self) -> float:
        """How much the cost changes: since the start, or over the variables' sizes."""
        size = self.size
        local = abs(self.jacobian[0]) @ size + abs(self.curvatures[0]) @ size**2
        return float(max(abs(self.task.start_cost - self.point.cost), local)) or 1.0

    @property
    def ftol(self) -> float:
        usual = _FTOL_SHARE * self.task.tolerance or _FTOL * min(1.0, self.variation)
        return max(usual, COST_ROUNDING * abs(self.point.cost))

    @property
    def lagrangian_noise(self) -> float:
        return float(np.hypot.reduce(self.multipliers * self.noise[self.slacks], initial=self.noise[0]))

    @property
    def is_solved(self) -> bool:
        """Whether the cost is a sum of squares that cannot be told from 0, which is the least it can be."""
        return len(self.residuals) > 0 and self.point.cost <= max(self.ftol, VISIBLE * self.noise[0])

    def lagrangian(self, rows: Array) -> Array:
        """Of values or slopes, which run along the first axis."""
        return np.asarray(rows[0] - self.multipliers @ rows[self.slacks])

    def gradient_errors(self, errors: Array | None = None) -> Array:
        """Of the Lagrangian's slopes."""
        errors = self.errors if errors is None else errors
        terms = np.vstack([errors[0], self.multipliers[:, None] * errors[self.slacks]])
        return np.asarray(np.hypot.reduce(terms))

    def tolerances(self, share: float, x: Array | None = None) -> Array:
        """The violation of each constraint that counts as none."""
        terms = abs(self.point.x if x is None else x) + _AT_ZERO * self.scale
        return VISIBLE * self.noise[self.slacks] + share * abs(self.jacobian[self.slacks]) @ terms

    def violations(self, point: Point) -> Array:
        return self.functions.violations(point.values[self.slacks])

    def _tolerances_at(self, point: Point, share: float = LOOSE) -> Array:
        return np.minimum(self.tolerances(share), self.tolerances(share, point.x))

    def is_feasible(self, point: Point, share: float = LOOSE) -> bool:
        return not point.failed and bool((self.violations(point) <= self._tolerances_at(point, share)).all())

    def distance(self, point: Point) -> float:
        """About how many sizes the point is from being feasible."""
        return float(np.hypot.reduce(self.violations(point) / self.norms))

    def linearised(self, x: Array, slacks: Array, pinned: Mask | None = None) -> Linearised:
        """The constraints round x, with the present normals. The `pinned` are held as equalities."""
        size, norms, (ahead, behind) = self.size, self.norms, self.variables.room(x)
        equality = self.functions.equality if pinned is None else self.functions.equality | pinned
        normals = self.jacobian[self.slacks] * size / norms[:, None]
        errors = np.hypot.reduce(self.errors[self.slacks] * size, axis=1) / norms
        return Linearised(
            slacks / norms,
            normals,
            equality,
            -behind / size,
            ahead / size,
            errors,
            self.tolerances(LOOSE) / norms,
        )

    def call(self, points: Array) -> list[Point]:
        called = self.functions.call(points)
        self.noise_estimator.read_digits([self.point, *called])
        self._keep_best(called)
        return called

    def values(self, points: Array) -> Array:
        return np.array([point.values for point in self.call(points)])

    def move(self, point: Point) -> None:
        self.point = point
        self._update_noise()
        self._keep_best([])

    def measure_noise(self) -> None:
        earlier = self.point
        self.point = self.noise_estimator.measure(earlier, self.size)
        self.point = earlier if self.point.failed else self.point
        self.best = self.point if self.best is earlier else self.best
        self._update_noise()

    def _update_noise(self) -> None:
        rounding = EPSILON * (abs(self.point.values) + abs(self.jacobian) @ abs(self.point.x))
        self.noise = np.maximum(self.noise_estimator.of_values(self.point), rounding)

    def differences(self, steps: Array, central: bool, chosen: Mask | None = None) -> AxisDifferences:
        x, _, values = self.point
        return differences(self.values, x, values, self.variables, steps, central, chosen)

    def explicit_slopes(self, x: Array) -> Array:
        """Of the constraints on variables alone, at no call."""
        f, steps = self.functions.explicit_slacks, _EXPLICIT_STEP * np.maximum(abs(x), self.scale)
        return differences(f, x, f(x[None])[0], self.variables, steps, central=True).slopes

    def adopt(self, found: AxisDifferences) -> None:
        """Take these differences as the slopes at the point, except where better ones are free."""
        functions, x = self.functions, self.point.x
        self.found, self.jacobian, self.measured = found, found.slopes.copy(), True
        self._update_noise()
        measured = ~np.isnan(found.curvatures)
        clear = abs(found.curvatures) * found.steps**2 > 2 * VISIBLE * self.noise[:, None]
        self.curvatures = np.where(measured, found.curvatures * clear, self.curvatures)
        # A central difference's third derivative is guessed from its second.
        truncation = abs(self.curvatures) * found.steps * np.where(measured, found.steps / self.size / 6, 0.5)
        truncation += found.bias + self.noise_estimator.precision * abs(found.slopes)
        self.errors = np.hypot(self.noise[:, None] * found.gains, truncation)
        if len(rows := 1 + np.flatnonzero(functions.explicit)):
            self.jacobian[rows] = slopes = self.explicit_slopes(x)
            self.errors[rows] = _EXPLICIT_ERROR * (abs(slopes) @ self.size)[:, None] / self.size
        if len(residuals := self.residuals):
            slopes = self.jacobian[functions.residuals]
            self.jacobian[0] = 2 * residuals @ slopes
            self.errors[0] = 2 * np.hypot.reduce(residuals[:, None] * self.errors[functions.residuals])
        elif functions.problem.fit and functions.problem.gradient and self.noise_estimator.exact:
            exact = functions.problem.gradient(functions.objective.whole(x)[:, None])[
                functions.objective.free
            ]
            self.jacobian[0] = np.where(np.isfinite(exact[:, 0]), exact[:, 0], self.jacobian[0])
        self._keep_best([])

    def secant_update(self, earlier: Point) -> None:
        """Broyden's update of the slopes, for the step from this point, in place of differences."""
        assert self.found
        s = self.point.x - earlier.x
        unexplained, weights = self.point.values - earlier.values - self.found.slopes @ s, s / self.size**2
        self.adopt(
            replace(self.found, slopes=self.found.slopes + np.outer(unexplained, weights / (weights @ s)))
        )
        self.measured = False

    def _keep_best(self, called: list[Point]) -> None:
        """Feasibility comes first. A point replaces the iterate only if it is lower beyond the noise."""
        points = [point for point in (self.point, self.best, *called) if not point.failed]
        if not points:
            return
        values = np.array([point.values for point in points])
        missed = self.functions.violations(values[:, self.slacks])
        candidates = np.flatnonzero((missed <= self.tolerances(LOOSE)).all(axis=1))
        feasible = [i for i in candidates.tolist() if self.is_feasible(points[i])]
        if feasible:
            scores = values[:, 0] + 2 * missed @ abs(self.multipliers)
            scores[0] -= 2 * VISIBLE * self.lagrangian_noise
            self.best = points[min(feasible, key=scores.__getitem__)]
        else:
            self.best = points[int(np.hypot.reduce(missed / self.norms, axis=1).argmin())]
        self.functions.problem.prefer(
            self.best.cost, self.functions.objective.whole(self.best.x), bool(feasible)
        )

    def standings(self, point: Point) -> tuple[Standing, ...]:
        return standings(self.functions.constraints, point.values[self.slacks], self._tolerances_at(point))

    def report(self) -> None:
        whole, best = self.functions.objective.whole, self.best
        delta = whole(self.found.steps, 0.0) if self.found else None
        self.task.report(Step(whole(best.x), best.cost, delta, self.standings(best)))
