"""One descent to full precision, and the evidence of a minimum at its end.

It is Levenberg–Marquardt (Marquardt, 1963) with variable projection (Golub and Pereyra, 1973): parameters
in which the model is linear are solved for at every trial point. A robust loss is met by reweighting.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.evaluation.evaluator import Evaluator
from core.methods.least_squares.coordinates import Coordinates
from core.methods.least_squares.step import damped_step
from core.model.arrays import EPSILON, Array
from core.model.fit import Fit, Linearisation
from core.model.verdict import Evidence

FIRST_DAMPING = 1e-3  # Marquardt's own choice
_SETTLED = 1e-10  # the share of the RSS that a Gauss–Newton step may still promise at a minimum
_VISIBLE = 1e-8  # the share by which the RSS must rise along a parameter that matters
_VISIBLE_ROUNDINGS = 1e4  # and the multiple of its rounding
_NO_DAMPING, _HOPELESS_DAMPING = EPSILON**2, 1e100
_LEAST_DAMPING_TO_RAISE = 1e-20  # lower ones would take many refused steps to have any effect


@dataclass(frozen=True)
class FitPoint:
    fit: Fit
    x: Array
    cost: float  # infinite where the model has no value

    @cached_property
    def local(self) -> Linearisation | None:
        return self.fit.linearise(self.x) if np.isfinite(self.cost) else None

    @property
    def rss(self) -> float:
        return 2 * len(self.fit.observed) * self.cost

    @cached_property
    def rounding(self) -> float:
        """About how far rounding can move the RSS."""
        terms = np.abs(self.x) @ self.local.lengths if self.local else 0.0
        noise = 8 * EPSILON * (np.linalg.norm(self.fit.standardised(self.fit.observed)) + terms)
        return float(noise * (2 * np.sqrt(self.rss) + noise))


class LevenbergMarquardt:
    def __init__(self, fit: Fit, evaluator: Evaluator) -> None:
        self.fit, self.evaluator, self.variables = fit, evaluator, evaluator.variables
        self.linear = np.isin(fit.parameters, fit.linear)
        self.coordinates = Coordinates(fit, self.variables)

    def at(self, x: Array) -> FitPoint:
        x = self.variables.clip(x)
        if self.fit is self.evaluator.problem.fit and np.isfinite(x).all():
            cost = self.evaluator.cost(x)
        else:
            self.evaluator.spend(1)
            cost = float(self.fit.cost(x[:, None])[0])
        return FitPoint(self.fit, x, cost if np.isfinite(cost) and np.isfinite(x).all() else np.inf)

    def step(self, x: Array, local: Linearisation, damping: Array) -> tuple[Array, float]:
        return damped_step(local, damping, self.variables.lower - x, self.variables.upper - x)

    def projected(self, point: FitPoint) -> FitPoint:
        """The point with its linear parameters at their best."""
        if not self.linear.any() or point.local is None:
            return point
        step, _ = self.step(point.x, point.local, np.where(self.linear, 0.0, np.inf))
        moved = self.at(point.x + step)
        return moved if moved.cost < point.cost else point

    def settled(self, x: Array) -> FitPoint:
        """At x, with the linear parameters at their best, even if they were many powers of ten too large."""
        point = self.at(x)
        moved = self.projected(point)
        # So long a step is rounded by more than what is left to gain, and needs a second.
        return self.projected(moved) if moved.cost < EPSILON * point.cost else moved

    def descend(self, point: FitPoint) -> Iterator[FitPoint]:
        """Ever lower points, until no step helps."""
        if (moved := self.projected(point)) is not point:
            yield (point := moved)
        damping, scale = FIRST_DAMPING, np.zeros(len(point.x))
        while point.local is not None:
            basis = self.coordinates.basis(point.x[:, None])[0]
            local = replace(point.local, jacobian=point.local.jacobian @ basis)
            # Remembering how much a parameter mattered keeps it from running off where it no longer does.
            # That of an anchored one is left out, since its size can change by many powers of ten a step.
            anchored = np.count_nonzero(basis, axis=1) > 1
            scale = np.maximum(np.where(anchored, 0.0, scale / 2), local.lengths)
            growth, refused = 2.0, False  # the damping changes by Nielsen's rule (1999)
            while True:
                step, promised = self.step(
                    point.x, local, np.where(self.linear, 0.0, np.sqrt(damping) * scale)
                )
                if not promised > 2 * EPSILON * point.rss or damping > _HOPELESS_DAMPING:
                    if refused or damping <= _NO_DAMPING:
                        return
                    damping = _NO_DAMPING  # only the damping may have kept the step too small to gain
                    continue
                x = self.coordinates.moved(point.x[:, None], step[:, None])[:, 0]
                trial = self.at(x) if self.linear.all() else self.settled(x)
                if trial.cost < point.cost and trial.local is not None:
                    break
                lost_in_rounding = promised <= point.rounding
                if lost_in_rounding and not refused and damping > _NO_DAMPING:
                    damping = _NO_DAMPING
                    continue
                if lost_in_rounding or self.linear.all():
                    return
                damping, growth, refused = max(damping, _LEAST_DAMPING_TO_RAISE) * growth, growth * 2, True
            gain = min((point.rss - trial.rss) / promised, 1.0)
            damping *= max(0.1, 1 - (2 * gain - 1) ** 3)
            yield (point := trial)

    def examine(self, point: FitPoint) -> Evidence:
        """The slope alone cannot tell a minimum from a plateau."""
        evidence, local = Evidence(point.x, point.cost, finished=True), point.local
        if local is None:
            return replace(evidence, singular=True)
        _, promised = self.step(point.x, local, np.zeros(len(point.x)))
        visible = max(_VISIBLE * point.rss, _VISIBLE_ROUNDINGS * point.rounding)
        nonlinear = np.flatnonzero(~self.linear).tolist()
        flat = [index for index in nonlinear if not self.rises(point, index, local.lengths[index], visible)]
        free = np.flatnonzero(~self.variables.on_bound(point.x))
        spread, _ = Linearisation(local.jacobian[:, free], local.residual).spread()
        return replace(
            evidence,
            stationary=promised <= max(_SETTLED * point.rss, point.rounding),
            idle=tuple(sorted({*flat, *np.flatnonzero(local.lengths == 0).tolist()})),
            undetermined=tuple(free[np.isnan(spread).any(axis=1)].tolist()),
        )

    def rises(self, point: FitPoint, index: int, length: float, visible: float) -> bool:
        """Whether the RSS rises either way along a parameter, where the Jacobian says it visibly should."""
        low, high = self.variables.lower[index], self.variables.upper[index]
        reach = max(np.sqrt(visible) / length, 4 * np.spacing(abs(point.x[index])))
        for moved in (point.x[index] - reach, point.x[index] + reach):
            x = point.x.copy()
            x[index] = min(max(moved, low), high)
            if x[index] != point.x[index]:
                needed = visible / 4 if x[index] == moved else 0.0
                if not np.isfinite(x[index]) or not self.at(x).rss > point.rss + needed:
                    return False
        return True
