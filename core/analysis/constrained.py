"""The verdict under constraints. It rests on the solver's evidence, since no other search honours them."""

from collections.abc import Sequence

from core.analysis.advice import longer_run
from core.analysis.minimum import objection
from core.model.result import Result
from core.model.verdict import Evidence, Reason, Verdict


def constrained_verdict(result: Result, own: Sequence[Evidence]) -> Verdict:
    """`own` is what the solver saw at the end of each run."""
    reasons = [_objection(evidence, result) for evidence in own]
    failed = next((run for run, reason in enumerate(reasons) if reason), None)
    if failed is None:
        return Verdict("converged", Reason.LOCAL_MINIMUM, evidence=own[0])
    reason, evidence, passed = reasons[failed], own[failed], reasons.count(None)
    assert reason
    if reason is Reason.UNBOUNDED:
        return Verdict("diverged", reason, evidence=evidence)
    if reason is not Reason.OUT_OF_BUDGET:
        return Verdict("stalled", reason, evidence=evidence, converged_runs=passed)
    if result.iterations == result.experiment.iters:
        reason = Reason.OUT_OF_ITERATIONS
    return Verdict("unfinished", reason, longer_run(result), evidence=evidence, converged_runs=passed)


def _objection(evidence: Evidence, result: Result) -> Reason | None:
    if evidence.finished and not all(standing.met for standing in evidence.constraints):
        return Reason.INFEASIBLE if evidence.inconsistent else Reason.LOCALLY_INFEASIBLE
    return objection(evidence, result.experiment)
