"""Evidence that a feasible point, from which no step promises a gain, is a minimum.

The Karush-Kuhn-Tucker conditions hold there within the errors of the slopes. They hold at a maximum or a
saddle too, and mean nothing at a kink. So the slopes are taken again at another δ, and the Lagrangian must be
seen to rise along the constraints that bind: as a positive definite quadratic, or else by a restart.
"""

from enum import Enum, auto

import numpy as np

from core.derivatives.hessian import hessian_from_values
from core.methods.constrained.functions import Point
from core.methods.constrained.intervals import linearise
from core.methods.constrained.iteration import FIRST_RADIUS, Sqp
from core.methods.constrained.projection import corrected, projected
from core.methods.constrained.state import LOOSE, TIGHT
from core.methods.quasi_newton.state import SIGNIFICANT, VISIBLE
from core.model.arrays import Array, Mask

_WORTH_A_MOVE = 10  # times the gain that is not worth a step: the margin, where there is no noise
_RISE = 10  # margins, at which the first probes aim, and within which a restart has come back
_OTHER_STEP = 3  # the ratio of the two δs
_KINK = 2  # the ratio of their second differences, which is 1 for a smooth function and 3 at a kink
_INWARDS = 1e-2  # sizes: a constraint is sure to bind if leaving it by this much shows in the cost
_DEPENDENT, _INDEPENDENT = 1e-4, 0.1  # singular values of the normals: 0 even without noise, and never 0
_FIRST_REACH, _REACH, _STRIDE = 0.1, 3.0, 4.0  # of a walk, in sizes; and the growth of its steps
_LEVEL_REACH = 16  # times that reach, where noise hides any change: the sizes may be far too small
_OFF_COURSE = 0.02  # of a probe's length: nearer to the constraints, the Lagrangian stands for the cost
_CORRECTIONS = 5  # calls that may bring a probe back onto the constraints
_BLOCKED = 0.3  # of its length: a probe that gets less far has met a constraint
_QUADRATIC = 2.9, 5.5  # the rise at twice the length, which is 4 times that of a parabola
_MAX_HESSIAN = 20  # directions; beyond them a restart is cheaper
_DEFINITE = 0.02  # the least eigenvalue of a Hessian with a unit diagonal, beyond its noise
# Each later round measures it along its own eigenvectors. The first asks for more, since a rise of the
# fourth order between its directions passes for a little curvature.
_DEFINITE_BY_ROUND = 0.2, _DEFINITE, _DEFINITE
_SPANNED = 0.98  # the squared length of an axis within a subspace, above which it lies in it
_BEYOND = 3  # times the steps at which the cost rose: how far a restart goes, within the limits below
_RESTARTS = ((0.03, 0.3), (0.0, 0.01))  # sizes from the point: well away, and then surely within its basin


class Finding(Enum):
    MINIMUM = auto()
    GO_ON = auto()  # a lower point was found, or a better model promises one
    DOUBT = auto()


class _Lower(Exception):
    def __init__(self, point: Point) -> None:
        self.point = point


class OptimalityCheck:
    def __init__(self, sqp: Sqp) -> None:
        self.sqp, self.state = sqp, sqp.state
        self.centre = self.state.point
        self.idle = np.zeros(self.state.n, bool)
        self.pinned = self.state.functions.equality  # the constraints that are sure to bind
        self.margin = 0.0  # the least change of the cost that counts
        self.deflected = False  # whether a bound, or a constraint that is not pinned, has turned a probe

    def run(self) -> Finding:
        sqp, state = self.sqp, self.state
        sqp.radius = FIRST_RADIUS
        sqp.propose()
        if not self._is_smooth():
            return Finding.DOUBT
        proposal = sqp.propose()
        # A gain that errors in the slopes could explain is left to the values to show.
        if self._promises_gain() and proposal.gain > VISIBLE * proposal.doubt:
            return Finding.GO_ON
        if proposal.solution.relaxed and not state.is_feasible(self.centre, TIGHT):
            return Finding.DOUBT
        try:
            return self._second_order(self._tangents())
        except _Lower as lower:
            point = self._followed(lower.point)
        state.scale = np.maximum(state.scale, np.minimum(abs(point.x - self.centre.x), 1))
        sqp.step_to(point)
        return Finding.GO_ON

    def _followed(self, point: Point) -> Point:
        """Go on the same way while the cost falls, since the model has not seen this way down."""
        while abs(step := _STRIDE * (point.x - self.centre.x) / self.state.size).max() <= _REACH:
            try:
                self._probe(step[None])
                break
            except _Lower as lower:
                if self._rise(lower.point) > self._rise(point) - self.margin:
                    break
                point = lower.point
        return point

    def _promises_gain(self) -> bool:
        proposal, state = self.sqp.propose(), self.state
        self.margin = max(_WORTH_A_MOVE * state.ftol, SIGNIFICANT * state.lagrangian_noise)
        return proposal.gain > self.margin

    def _is_smooth(self) -> bool:
        """Compare with differences at another δ, which also gives their true error."""
        state, first = self.state, self.state.found
        assert first
        # A longer δ that a bound turns to one side would see the curvature of another place.
        room = np.minimum(*state.variables.room(state.point.x))
        shorter = (first.steps <= room) & (room < first.steps * _OTHER_STEP)
        other = state.differences(first.steps * np.where(shorter, 1 / _OTHER_STEP, _OTHER_STEP), central=True)
        if first.failed.any() or other.failed.any():
            return False
        rows = np.flatnonzero(np.append(1.0, state.multipliers))
        weights = abs(np.append(1.0, state.multipliers))[rows, None]
        both = abs(np.array([first.curvatures[rows], other.curvatures[rows]]))
        (near, far), steps = np.where(shorter, both[::-1], both), np.where(shorter, other.steps, first.steps)
        noise = (
            state.noise[rows, None] + state.noise_estimator.precision * abs(first.slopes[rows]) * other.steps
        )
        excess = (near - _KINK * far) * steps**2 - SIGNIFICANT * VISIBLE * noise
        # What a jump in the slope would be worth over the variable's size.
        if (weights * excess * state.size / steps > _RISE * _WORTH_A_MOVE * state.ftol).any():
            return False
        ratio = (other.steps / first.steps) ** 2
        bias = np.where(ratio > _OTHER_STEP, (other.slopes - first.slopes) / (ratio - 1), 0.0)
        first.slopes, first.bias = first.slopes - bias, abs(bias) / _OTHER_STEP
        state.adopt(first)
        return True

    def _tangents(self) -> Array:
        """As rows, the model's conjugate directions along which the binding constraints stay as they are."""
        state, solution = self.state, self.sqp.propose().solution
        errors = state.gradient_errors() * state.size
        least = self.margin / _INWARDS
        self.pinned = state.functions.equality | (
            solution.multipliers > max(least, SIGNIFICANT * float(np.linalg.norm(errors)))
        )
        limits = state.linearised(self.centre.x, self.centre.values[state.slacks])
        on_bound = (solution.step == limits.lower) | (solution.step == limits.upper)
        held = on_bound & (abs(solution.bound_multipliers) > np.maximum(least, SIGNIFICANT * errors))
        _, singular, vectors = np.linalg.svd(limits.normals[self.pinned][:, ~held])
        doubt = VISIBLE * float(np.linalg.norm(limits.errors[self.pinned]))
        rank = np.count_nonzero(singular > np.clip(doubt, _DEPENDENT, _INDEPENDENT))
        tangents = np.zeros((len(vectors) - rank, state.n))
        tangents[:, ~held] = vectors[rank:]
        _, turns = np.linalg.eigh(tangents @ self.sqp.model.hessian() @ tangents.T)
        return np.asarray(turns.T @ tangents)

    def _second_order(self, directions: Array) -> Finding:
        if not len(directions):
            return Finding.MINIMUM
        curvatures = np.einsum("ij,jk,ik->i", directions, self.sqp.model.hessian(), directions)
        steps = directions * np.sqrt(2 * _RISE * self.margin / curvatures)[:, None]
        growth = None
        for least in _DEFINITE_BY_ROUND:
            steps, rises, blocked = self._walk(steps)
            walked = steps
            risen = rises > self.margin
            if (~risen & ~blocked & risen[::-1]).any():  # f may be falling ever more slowly
                return Finding.DOUBT
            if not risen.all() or blocked.any() or self.deflected or len(steps) > _MAX_HESSIAN:
                self._note_idle(steps[~risen.any(axis=0)], flat=not risen.any())
                break
            if (hessian := self._hessian(steps, rises)) is None:
                break
            root = np.sqrt(hessian.diagonal())
            values, vectors = np.linalg.eigh(hessian / np.outer(root, root))
            noise = VISIBLE * self.state.lagrangian_noise * (len(steps) - 1) ** 0.5 / root.min() ** 2
            if values[0] > least + noise:
                self._adopt(steps, hessian)
                if self._promises_gain():
                    return Finding.GO_ON
                growth = self._growth(steps, rises)
                if not self.deflected and ((_QUADRATIC[0] < growth) & (growth < _QUADRATIC[1])).all():
                    return Finding.MINIMUM
                break
            lengths = np.sqrt(2 * _RISE * self.margin / np.maximum(abs(values), _DEFINITE))
            steps = lengths[:, None] * (vectors.T / root) @ steps
        self._probe_between(steps)
        if len(steps) > 1:
            self._probe_valley(walked, self._growth(walked, rises) if growth is None else growth)
        return self._restart(steps)

    def _probe_between(self, steps: Array) -> None:
        """f may fall between directions along which it does not, as xy and xyz do."""
        count, rng = len(steps), self.state.task.rng
        if count < 2:
            return
        pairs = rng.permutation(np.transpose(np.triu_indices(count, 1)))[:count]
        first, second = steps[pairs.T]
        mixed = np.vstack([first + second, first - second, rng.choice([-1, 1], (count - 2, count)) @ steps])
        self._probe(np.vstack([mixed, -mixed]))

    def _probe_valley(self, steps: Array, growth: Array) -> None:
        """f may rise along every line and yet fall along a curved valley, as Peano's surface does.

        Such a valley leaves along a direction with no curvature, whose rise outgrows a parabola's. So go out
        along that, and from there to the lowest point of the parabolas across it.
        """
        flattest = int(np.nan_to_num(growth).argmax())
        if not growth[flattest] >= _QUADRATIC[1]:
            return
        across = np.delete(steps, flattest, axis=0)
        for end in (2 * steps[flattest], -2 * steps[flattest]):
            rises, blocked = self._probe(np.vstack([end, end + across, end - across]))
            ahead, behind = rises[1:].reshape(2, -1) - rises[0]
            curved = (ahead + behind > self.margin) & ~blocked[1:].reshape(2, -1).any(axis=0)
            shift = np.where(curved, (behind - ahead) / (ahead + behind) / 2, 0.0) @ across
            if not blocked[0] and shift.any() and (abs(shift) <= self._reach).all():
                self._probe((end + shift)[None])

    @property
    def _reach(self) -> Array:
        """Of a probe, in sizes. A variable below 1 may only have started tiny."""
        return np.asarray(_REACH * np.maximum(self.state.size, 1) / self.state.size)

    def _walk(self, steps: Array) -> tuple[Array, Array, Mask]:
        """Lengthen each step until the cost has risen, or a constraint is in the way, on both sides."""
        steps = steps * np.minimum(1, _FIRST_REACH / abs(steps).max(axis=1))[:, None]
        rises, blocked = np.zeros((2, len(steps))), np.zeros((2, len(steps)), bool)
        pending = np.ones(len(steps), bool)
        while pending.any():
            sides = np.array([steps, -steps])
            open_sides = pending & ~blocked
            rises[open_sides], blocked[open_sides] = self._probe(sides[open_sides])
            pending &= ((rises <= VISIBLE * self.margin) & ~blocked).any(axis=0)
            level = (rises <= self.margin).all(axis=0) & self.state.noise_estimator.varies
            reach = np.outer(np.where(level, _LEVEL_REACH, 1), self._reach)
            pending &= (abs(steps) * _STRIDE <= reach).all(axis=1)
            steps[pending] *= _STRIDE
        return steps, rises, blocked

    def _probe(self, steps: Array) -> tuple[Array, Mask]:
        """The rise of the cost along the constraints, and whether they blocked the step."""
        state, centre = self.state, self.centre
        lengths, slacks = abs(steps).max(axis=1), centre.values[state.slacks]
        wanted = centre.x + steps * state.size
        inside = state.functions.clip(wanted)
        # A quadratic is measured across the constraints that only touch, but a long walk keeps to them.
        long = lengths > _FIRST_REACH
        self.deflected |= bool((inside != wanted).any())
        ends = [
            projected(
                state, x, slacks + state.jacobian[state.slacks] @ (x - centre.x), self.pinned, 2 * length, far
            )
            for x, length, far in zip(inside, lengths, long, strict=True)
        ]
        rises, blocked = np.zeros(len(steps)), np.ones(len(steps), bool)
        for i, first in enumerate(state.call(np.array(ends))):
            if point := self._on_constraints(first, lengths[i]):
                rises[i], moved = self._rise(point), (point.x - centre.x) / state.size
                blocked[i] = moved @ steps[i] < _BLOCKED * steps[i] @ steps[i]
                if rises[i] < -self.margin:
                    raise _Lower(point)
        return rises, blocked

    def _rise(self, point: Point) -> float:
        state = self.state
        change = point.values - self.centre.values
        return float(change[0] - (state.multipliers * self.pinned) @ change[state.slacks])

    def _on_constraints(self, first: Point, length: float) -> Point | None:
        """A point that seems lower must come much nearer to them, since its fall may be due to the miss."""
        state, point = self.state, first
        for _ in range(_CORRECTIONS):
            if point.failed:
                return None
            lower = self._rise(point) < -self.margin
            others = lower or length > _FIRST_REACH
            missed = np.where(self.pinned, abs(point.values[state.slacks]), others * state.violations(point))
            off = (missed - 2 * state.tolerances(TIGHT)) / state.norms > _OFF_COURSE ** (1 + lower) * length
            if not off.any():
                return point
            self.deflected |= bool((off & ~self.pinned).any())
            if not (nearer := corrected(state, point, self.pinned, 2 * length, others)):
                return None
            point = nearer
        return None

    def _rises(self, steps: Array) -> Array:
        rises, blocked = self._probe(steps)
        return np.where(blocked | self.deflected, np.nan, rises)

    def _growth(self, steps: Array, rises: Array) -> Array:
        """The factor by which the rise grows as each step is doubled, or NaN where that is blocked."""
        doubled, blocked = self._probe(np.vstack([2 * steps, -2 * steps]))
        return np.asarray(np.where(blocked, np.nan, doubled).reshape(2, -1).sum(axis=0) / rises.sum(axis=0))

    def _hessian(self, steps: Array, rises: Array) -> Array | None:
        """In units of the steps."""
        slopes = (rises[0] - rises[1]) / 2 if self.state.noise_estimator.exact else None
        origin, ones = np.zeros(self.state.n), np.ones(len(steps))
        hessian = hessian_from_values(self._rises, origin, 0.0, steps, ones, rises.sum(axis=0), slopes)
        return hessian if np.isfinite(hessian).all() else None

    def _adopt(self, steps: Array, hessian: Array) -> None:
        """Put the measured curvature along the constraints in the model."""
        dual, model = np.linalg.pinv(steps), self.sqp.model.hessian()
        across = np.eye(self.state.n) - dual @ steps
        self.sqp.model.set_hessian(dual @ hessian @ dual.T + across @ model @ across)

    def _note_idle(self, level: Array, flat: bool) -> None:
        """Variables in the span of the level steps, which move neither the cost nor a binding constraint."""
        state = self.state
        silent = (abs(state.jacobian) <= VISIBLE * state.errors) & (state.curvatures == 0)
        spanned = (np.linalg.pinv(level) @ level).diagonal() > _SPANNED
        rows = np.flatnonzero(np.append(True, self.pinned))
        self.idle = silent[rows].all(axis=0) & spanned | (flat and silent[0].all())

    def _restart(self, steps: Array) -> Finding:
        """Descent from a point nearby must come back to the same cost."""
        state, sqp, centre = self.state, self.sqp, self.centre
        known = state.jacobian, state.errors, state.curvatures, state.found, state.multipliers
        bfgs = sqp.model.bfgs
        size, finding = state.size, Finding.DOUBT
        lengths = abs(steps).max(axis=1)
        for nearest, furthest in _RESTARTS:
            factors = np.clip(_BEYOND * lengths, nearest, furthest) / lengths
            shift = (factors * state.task.rng.choice([-1, 1], len(steps))) @ steps
            # Turned round at a bound, where it would otherwise not move at all.
            x = centre.x + shift * size
            x = np.where(x == state.functions.clip(x), x, centre.x - shift * size)
            if (start := state.call(x[None])[0]).failed:
                continue
            state.move(start)
            linearise(state, central=True)
            sqp.reset()
            sqp.descend()
            end, feasible = state.point, state.is_feasible(state.point)
            if feasible and end.cost < centre.cost - self.margin:
                return Finding.GO_ON
            explained = _RISE * (self.margin + state.variation * state.distance(end))
            if end.cost < centre.cost - explained:  # not quite feasible, but lower than that accounts for
                break
            unfinished = min(sqp.propose().gain, LOOSE * state.variation)  # as errors in the slopes leave it
            if feasible and end.cost < centre.cost + _RISE * max(self.margin, unfinished):
                finding = Finding.MINIMUM
                break
        state.jacobian, state.errors, state.curvatures, state.found, state.multipliers = known
        sqp.model.bfgs = bfgs
        state.move(centre)
        return finding
