"""gftui grad, where it has a Jacobian or a Hessian to show."""

from collections.abc import Sequence
from typing import NamedTuple

from core.analysis.gradient_report import LAST_ROUND
from core.analysis.matrix_report import hessian_calls, jacobian_calls, measure_hessian, report_jacobian
from core.derivatives.gradient import Gradient
from core.derivatives.jacobian import MeasuredMatrix
from core.evaluation.evaluator import Evaluator
from core.model.experiment import Experiment
from gftui.messages.matrices import matrix_caveats, out_of_budget
from gftui.plot.picture import Words
from gftui.plot.sheet import Ink
from gftui.plot.table import table_lines
from gftui.views.matrix import matrix_table

_DIGITS = 10


class _Shown(NamedTuple):
    matrix: MeasuredMatrix
    rows: Sequence[str]
    corner: str

    def entries(self, rows: slice = slice(None)) -> dict[str, object]:
        found = self.matrix
        return {"value": found.value[rows], "error": found.error[rows], "status": found.status[rows].tolist()}


class Matrices:
    """The Jacobian of a problem that has outputs, and the Hessian if it is wanted. They share the budget."""

    def __init__(self, experiment: Experiment, with_hessian: bool) -> None:
        problem, x, budget = experiment.problem, experiment.x0, experiment.budget
        self._names, self._shown = problem.names, dict[str, _Shown]()
        self.gradient: Gradient | None = None  # of the cost, from the same calls
        problem.learn_outputs(x)
        if problem.outputs:
            found = report_jacobian(experiment, x, budget)
            self._shown["jacobian"] = _Shown(found.matrix, found.rows, "slope of")
            self.gradient = found.gradient
        if with_hessian:
            matrix = measure_hessian(experiment, x, budget and budget - self.evaluations)
            self._shown["hessian"] = _Shown(matrix, problem.names, "∂²f")
            self.gradient = self.gradient or matrix.gradients[0]
        caveats = [matrix_caveats(shown.matrix, shown.rows, problem.names) for shown in self._shown.values()]
        left = Evaluator(experiment, budget and budget - self.evaluations).left
        if left < LAST_ROUND and any("unreliable" in shown.matrix.status for shown in self._shown.values()):
            caveats = [out_of_budget(usual_calls(problem.n, bool(problem.outputs), with_hessian))]
        self.caveats = " ".join(filter(None, caveats))

    def __bool__(self) -> bool:
        return bool(self._shown)

    @property
    def evaluations(self) -> int:
        return sum(shown.matrix.evaluations for shown in self._shown.values())

    def fields(self) -> dict[str, object]:
        fields: dict[str, object] = {"evaluations": self.evaluations}
        if jacobian := self._shown.get("jacobian"):
            matrix, rows = jacobian.matrix, jacobian.rows
            kept = slice(len(rows) - (self.gradient is not None))  # the cost's row has fields of its own
            values = [gradient.cost for gradient in matrix.gradients[kept]]
            outputs = {"names": rows[kept], "outputs": values, "noise": matrix.noise[kept]}
            fields["jacobian"] = jacobian.entries(kept) | outputs
        if hessian := self._shown.get("hessian"):
            fields["hessian"] = hessian.entries()
        return fields

    def lines(self) -> list[Words]:
        tables = (
            matrix_table(m, corner, rows, self._names, _DIGITS) for m, rows, corner in self._shown.values()
        )
        return [line for table in tables for line in ([("", Ink.TEXT)], *table_lines(table))]


def usual_calls(n: int, with_jacobian: bool, with_hessian: bool) -> int:
    return jacobian_calls(n) * with_jacobian + hessian_calls(n) * with_hessian
