"""The job that measures a likelihood's standard errors where a run has ended."""

from core.analysis.likelihood import LikelihoodErrors, likelihood_errors
from core.analysis.matrix_report import hessian_calls
from core.model.result import Result
from gftui.jobs.job import Job


def errors_job(result: Result, kind: str) -> Job[LikelihoodErrors]:
    experiment = result.experiment
    return Job(
        ("likelihood", experiment, result.x.tobytes(), kind),
        lambda _: likelihood_errors(result, kind),
        experiment.problem,
        hessian_calls(experiment.problem.n),
        "the table of standard errors",
        budgeted=True,
    )
