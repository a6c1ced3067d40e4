"""The cost's second derivatives."""

from core.analysis.matrix_report import hessian_calls, measure_hessian
from core.derivatives.jacobian import MeasuredMatrix
from gftui.jobs.job import JobRunner
from gftui.messages.verdicts import Message
from gftui.plot.sheet import Sheet
from gftui.session.view_state import ViewState
from gftui.views.common import focus
from gftui.views.matrix import matrix_sheet, matrix_verdict, measured_at_focus, variable_names


def _measured(state: ViewState, runner: JobRunner) -> MeasuredMatrix:
    return measured_at_focus(state, runner, measure_hessian, hessian_calls(len(variable_names(state))))


def draw(state: ViewState, runner: JobRunner) -> Sheet:
    note = f"The Hessian at {focus(state, runner)[1]}"
    return matrix_sheet(state, _measured(state, runner), "∂²f", variable_names(state), note)


def verdict(state: ViewState, runner: JobRunner) -> tuple[str, Message]:
    names = variable_names(state)
    return matrix_verdict(_measured(state, runner), names, names)
