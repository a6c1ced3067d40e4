"""gftui run."""

import sys
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from core.analysis.likelihood import check_errors_apply
from core.model.errors import FunctionError
from core.model.experiment import Experiment
from core.model.notation import counted
from core.model.result import STOPPED, Result
from core.model.verdict import Reason, Verdict
from gftui import views
from gftui.cli import INTERRUPTED, output
from gftui.cli.budget import SharedBudget
from gftui.cli.meter import Meter
from gftui.cli.opening import Arguments, opened, save_if_asked
from gftui.cli.report import bare_fields, error_fields, fields_of, pin_fields, pin_lines, summary_of
from gftui.jobs import shared as jobs
from gftui.jobs.job import Immediate, Job, JobRunner, Pending
from gftui.jobs.likelihood import errors_job
from gftui.messages.phrases import headline, interruption, method_of, resuming
from gftui.messages.verdicts import Message, explain
from gftui.plot.numbers import strict_json
from gftui.plot.picture import verdict_words
from gftui.plot.sheet import Ink
from gftui.session.saved import is_journal
from gftui.session.settings import descent_only, option_name
from gftui.session.specification import usual_view
from gftui.session.view_state import ABOUT_DERIVATIVE, ViewState
from gftui.views.common import pins

T = TypeVar("T")


class _Announcing(Immediate):
    """Says what each job will cost a black box. In a dry run it does none."""

    def __init__(self) -> None:
        super().__init__()
        self.dry_run = True
        self.prices: dict[Hashable, int] = {}  # of the jobs that the dry run has met

    def get(self, job: Job[T], whole: bool = False) -> T:
        if self.dry_run:
            self.prices[job.key] = job.calls if job.black_box else 0
            raise Pending
        if job.black_box and job.key not in (self.values | self.prices):
            print(f"Drawing {job.what}: up to {counted(job.calls, 'more call')}.", file=sys.stderr)
        return super().get(job)


def run_command(arguments: Arguments) -> int:
    if is_journal(arguments.get("problem", "")):
        from gftui.cli.journal import print_journal

        return print_journal(arguments)
    output.check_exports(arguments)
    with opened(arguments) as state:
        # The explorer opens with a second panel beside the cost, but here that could be calls unasked for.
        view = (
            "cost" if state.view == usual_view(state.experiment) and "view" not in arguments else state.view
        )
        if kind := state.errors:
            check_errors_apply(state.experiment, kind)
        if view == "cost" and not state.pins:  # other views and pins may have a use for them
            _point_out_unused(state.experiment, arguments)
        drawn, runner = "json" not in arguments or "export" in arguments, _Announcing()
        as_given, shares = state, SharedBudget(state, partial(_ask_for_all, view if drawn else None))
        state = shares.state
        experiment, job = state.experiment, jobs.run(state.experiment)
        if drawn and view == "fit" and not kind:
            from gftui.views.fit import check_residuals

            check_residuals(experiment)
        with suppress(Pending):  # a view that cannot be drawn is refused before any call is made
            if drawn:
                views.draw(view, state, runner)
        for pin in pins(state, any_function=True):
            runner.maybe(jobs.run(pin.experiment))
        if more := sum(calls for key, calls in runner.prices.items() if key != job.key):
            print(f"The view and the pins take up to {counted(more, 'more call')} in all.", file=sys.stderr)
        runner.dry_run = False
        save_if_asked(as_given, arguments)
        meter = Meter(experiment.problem, job.calls, _share)
        try:
            with meter:
                result = runner.values[job.key] = job.run(meter)
                meter.latest = lambda: result  # for an interrupt while the errors are measured
                errors = None
                if kind:
                    measuring = errors_job(result, kind)
                    errors = runner.values[measuring.key] = measuring.run()
        except (KeyboardInterrupt, FunctionError) as error:
            return _cut_short(experiment, meter, error, arguments)
        result = shares.with_total_budget_advised(result)
        message = explain(result, "command line", with_constraints="json" in arguments)
        pinned: list[tuple[str, Experiment, Result]] = []
        try:  # files first, which a closed pipe must not cost; and the result whatever becomes of the view
            for pin in pins(state, any_function=True):
                pinned.append((pin.label, pin.experiment, runner.get(jobs.run(pin.experiment))))
            sheet = views.draw(view, state, runner) if drawn else None
            if sheet:
                output.export_if_asked(sheet, headline(experiment), arguments)
        finally:
            if "json" in arguments:
                fields = fields_of(experiment, result, message) | error_fields(errors, experiment.problem)
                print(strict_json(fields | {"pins": pin_fields(pinned)}))
            else:
                output.say(summary_of(experiment, result, message, errors) + pin_lines(pinned))
        if sheet and "json" not in arguments:
            output.show(sheet, arguments)
            if view in ("error", *ABOUT_DERIVATIVE) and not experiment.problem.costly:  # no calls unasked for
                output.say([verdict_words(*views.derivative_verdict(view, state, runner))])
        return int(result.status == "failed")


def _point_out_unused(experiment: Experiment, arguments: Arguments) -> None:
    if unused := [option_name(name) for name in descent_only(arguments) if not experiment.uses(name)]:
        print(f"No effect with {method_of(experiment)}: {', '.join(unused)}.", file=sys.stderr)


def _ask_for_all(view: str | None, state: ViewState, runner: JobRunner) -> None:
    for experiment in (state.experiment, *state.pins):
        runner.maybe(jobs.run(experiment))
    if view:
        views.draw(view, state, runner)


def _share(result: Result) -> tuple[float, float]:
    experiment = result.experiment
    best = experiment.problem.signed(result.best_cost)
    if experiment.is_descent:
        begun = result.costs.shape[1] / experiment.plan.runs
        return begun * result.iterations / max(experiment.plan.steps, 1), best
    runs = result.costs.shape[1] - 1 + result.evaluations / experiment.plan.calls
    return runs / experiment.plan.runs, best


def _cut_short(
    experiment: Experiment, meter: Meter[Result], error: BaseException, arguments: Arguments
) -> int:
    """Report what there is. A failure is raised again, for its message and exit code."""
    problem, calls = experiment.problem, experiment.problem.black_box
    failed = isinstance(error, FunctionError)
    if calls:
        calls.cancel()
    verdict = Verdict("failed", Reason.FUNCTION_ERROR) if failed else STOPPED
    message = Message(f"{error}\n{resuming(problem)}".strip() if failed else interruption(problem))
    result = meter.latest and replace(meter.latest(), verdict=verdict)
    if result and calls and calls.best and not experiment.noise:
        result = replace(result, best_cost=problem.signed(calls.best[0]), best_x=calls.best[1])
    if "json" in arguments:
        fields = fields_of(experiment, result, message) if result else bare_fields(problem, verdict, message)
        print(strict_json(fields))
    elif not failed:
        output.say(summary_of(experiment, result, message) if result else [[(str(message), Ink.WARNING)]])
    if failed:
        raise FunctionError(str(message)) from error
    return INTERRUPTED
