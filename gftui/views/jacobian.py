"""The slope of each output, and of the cost, along each variable."""

from core.analysis.matrix_report import JacobianReport, jacobian_calls, report_jacobian
from core.derivatives import gradient_calls
from gftui.jobs.job import JobRunner
from gftui.messages.verdicts import Message
from gftui.plot.sheet import Sheet
from gftui.session.view_state import ViewState
from gftui.views.common import focus
from gftui.views.matrix import matrix_sheet, matrix_verdict, measured_at_focus, variable_names


def _measured(state: ViewState, runner: JobRunner) -> JacobianReport:
    n = len(variable_names(state))
    calls = max(jacobian_calls(n), gradient_calls(state.experiment.problem) * n)
    return measured_at_focus(state, runner, report_jacobian, calls)


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    found = _measured(state, runner)
    what = "The Jacobian" if state.experiment.problem.outputs else "The gradient"
    note = f"{what} at {focus(state, runner)[1]}"
    return matrix_sheet(state, found.matrix, "slope of", found.rows, note, by_row=True)


def verdict(state: ViewState, runner: JobRunner) -> tuple[str, Message]:
    found = _measured(state, runner)
    return matrix_verdict(found.matrix, found.rows, variable_names(state))
