"""What a survey's model of the cost shows: its minimum, the ways down from it, and what is level."""

import numpy as np

from core.methods.least_squares.derivative_free.rank import Unseen, unseen
from core.methods.least_squares.derivative_free.survey import Survey
from core.model.arrays import Array, Mask


class SurveyModel:
    """Along its own axes, in units in which a curvature of 1 is the least that shows."""

    def __init__(self, survey: Survey, free: Mask, level: bool = False) -> None:
        """Among the `free` directions. With `level`, the slopes are taken to be 0."""
        errors = np.sqrt(survey.curvature_errors[free])
        curvatures, axes = np.linalg.eigh(survey.hessian[np.ix_(free, free)] / np.outer(errors, errors))
        slopes = survey.gradient[free] / errors @ axes * (not level)
        directions, clear = survey.basis[:, free] / errors @ axes, curvatures > 1
        probe = 1 / np.linalg.norm(axes / errors[:, None], axis=0)  # how far the survey went along each
        self.step: Array = directions[:, clear] @ (-slopes / curvatures)[clear]
        self.cautious_step: Array = directions @ (-slopes / np.maximum(curvatures, 1))  # along all of them
        self.promised = float((slopes**2 / curvatures)[clear].sum())
        self.curves_down = bool((curvatures < -1).any())
        # On a plateau that is neared for ever, the cost curves up, but goes on falling to one side.
        rises = curvatures - 2 * abs(slopes) / probe > 1
        sloping = ~rises & ((curvatures < -1) | (2 * abs(slopes) / probe > 1))
        self.ways_down: Array = (directions * np.where(slopes > 0, -probe, probe)).T[sloping][:2]
        roots = np.sqrt(np.where(rises, curvatures, 0.0))
        self.flat: Unseen = unseen((axes * roots).T * errors, errors, survey.basis[:, free])
