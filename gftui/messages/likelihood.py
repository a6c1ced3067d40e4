"""What is said of a likelihood's standard errors."""

from core.analysis.likelihood import SETTLED, LikelihoodErrors, Obstacle
from core.model.notation import counted, number
from core.model.problem import Problem
from gftui.messages import fits

_OBSTACLES: dict[Obstacle, str] = {
    "no-end": "none, as the run did not end at a minimum",
    "budget": "none, as the run left too little of the budget",
    "not-smooth": "none, as f has a kink here, or is too rough to show its curvature",
    "no-minimum": "none, as the slope and curvature of f show that the run ended short of an optimum",
}
_MEANINGS = {("nll", False): "−ln L", ("nll", True): "ln L", ("chi2", False): "χ²", ("chi2", True): "−χ²"}


def about_errors(errors: LikelihoodErrors, problem: Problem) -> str:
    """What they rest on, or why there are none."""
    if errors.obstacle:
        return _OBSTACLES[errors.obstacle]
    meaning, calls = _MEANINGS[errors.kind, problem.maximize], counted(errors.evaluations, "more call")
    doubt = f"; they are unsure by up to {number(100 * errors.doubt, 1)}%" * (errors.doubt > SETTLED)
    return f"from the Hessian of f as {meaning}, in {calls}{doubt}"


def undetermined(errors: LikelihoodErrors, problem: Problem) -> str:
    return fits.undetermined(problem.names, errors.uncertainty, "f has no measurable curvature")


def explain_errors(errors: LikelihoodErrors, problem: Problem) -> str:
    notes = {"Standard errors": about_errors(errors, problem), "Undetermined": undetermined(errors, problem)}
    return " ".join(f"{name}: {text}." for name, text in notes.items() if text)
