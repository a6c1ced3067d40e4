"""How a run ended and why, as data. Methods gather `Evidence`, and `core.analysis` gives the `Verdict`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from core.model.arrays import Array
from core.model.constraints import Standing

if TYPE_CHECKING:  # only a fit waits for its import
    from core.model.fit import Linearisation

Status = Literal["converged", "stalled", "oscillating", "diverged", "unfinished", "failed", "interrupted"]
Flaw = Literal["explains-nothing", "structure", "scatter", "origin"]  # of a poor fit


class Reason(StrEnum):
    """The cause of a status. Programs read these words, so they do not change."""

    KNOWN_MINIMUM = "known-minimum"
    GIVEN_MINIMUM = "given-minimum"
    LOCAL_MINIMUM = "local-minimum"
    HIGHER_MINIMUM = "higher-minimum"
    TARGET = "target"

    FLAT = "flat"
    IDLE_VARIABLE = "idle-variable"
    LEVEL_VALLEY = "level-valley"
    UNDETERMINED = "undetermined"
    WALL = "wall"
    SINGULAR = "singular"
    UNCONFIRMED = "unconfirmed"
    UNBOUNDED = "unbounded"
    KINK = "kink"
    SADDLE = "saddle"
    TRAPPED = "trapped"
    LOWER_NEARBY = "lower-nearby"
    NO_VALUE = "no-value"
    POOR_FIT = "poor-fit"
    INFEASIBLE = "infeasible"
    LOCALLY_INFEASIBLE = "locally-infeasible"

    DELTA_BIAS = "delta-bias"
    DELTA_SCATTER = "delta-scatter"
    DELTA_LOST = "delta-lost"
    ZERO_DIFFERENCE = "zero-difference"
    ROUNDING = "rounding"
    NOISE = "noise"
    NOISE_FLOOR = "noise-floor"
    SAMPLING = "sampling"

    OVERSHOOT = "overshoot"
    SMALL_STEPS = "small-steps"
    MINIMUM_TOO_HIGH = "minimum-too-high"

    IMPROVING = "improving"
    SLOW = "slow"
    UNSETTLED = "unsettled"
    NO_STEP = "no-step"
    OUT_OF_BUDGET = "out-of-budget"
    OUT_OF_ITERATIONS = "out-of-iterations"

    STOPPED = "stopped"
    FUNCTION_ERROR = "function-error"


TOLERANCE = 1e-6  # of the cost, or of its fall from the start where that is below 1


def default_tolerance(fall: float) -> float:
    """How near to a minimum a cost must be, once it has fallen so far."""
    return TOLERANCE * min(1.0, fall)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a search has seen round the lowest point that it reached. It draws no conclusion."""

    x: Array
    cost: float
    finished: bool = False  # it ran out of ways down, and not out of budget
    stationary: bool = False  # a test by curvature, by slopes or by restarting showed no way down
    unbounded: bool = False  # the cost fell, or the point ran off, beyond any reasonable scale
    singular: bool = False  # f jumps, or its slope is infinite, at this point
    walled: bool = False  # f fails or jumps just downhill
    idle: tuple[int, ...] = ()  # variables that leave f as it is, on one side or both
    level: bool = False  # the floor of a valley showed no rise, under noise that could hide a fall
    undetermined: tuple[int, ...] = ()  # parameters of a fit that the data cannot tell apart
    noise: float = 0.0  # the standard deviation below which no difference in cost could be seen
    random: bool = False  # whether that is random noise, and not rounding
    constraints: tuple[Standing, ...] = ()
    normals: Array | None = None  # as rows, of those that bind; NaN where they have none
    inconsistent: bool = False  # it is proved that no point meets them all
    local: "Linearisation | None" = None  # of residuals from code; the Jacobian is NaN unless it was measured


Settings = Mapping[str, object]  # by their option names


@dataclass(frozen=True, eq=False)
class Verdict:
    status: Status
    reason: Reason
    suggestion: Settings = field(default_factory=dict)  # the change that would help most
    alternative: Settings = field(default_factory=dict)  # another, for those who want to keep the method
    evidence: Evidence | None = None
    gap: float | None = None  # how much lower the cost is known to go
    swing: tuple[float, float] | None = None  # the range of an oscillation
    delta_limited: bool = False  # whether what is left of a converged run's gap is due to δ
    started_at_minimum: bool = False
    converged_runs: int = 0  # of several, when not all did
    flaw: Flaw | None = None

    @property
    def grade(self) -> str:
        """The status, unless a poor fit is not to look like a success."""
        return "poor" if self.flaw else self.status
