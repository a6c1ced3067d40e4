"""gftui FILE.jsonl and gftui run FILE.jsonl."""

from core.evaluation.journal_reader import JournalReader
from core.model.errors import InputError
from gftui.app.launch import require_terminal
from gftui.cli import output
from gftui.cli.opening import Arguments, path_of
from gftui.cli.report import fact_lines
from gftui.messages.shell import shell_line
from gftui.plot.numbers import strict_json
from gftui.plot.picture import Words
from gftui.plot.sheet import Ink
from gftui.plot.table import table_lines
from gftui.session.call_history import CallHistory
from gftui.session.loading import names_code
from gftui.session.settings import choice, naming, option_name
from gftui.views import journal
from gftui.views.journal import JOURNAL_VIEWS, JournalState

_OPTIONS = {"problem", "view", "theme", "markers", "json", "export", "force"}
_MOST_PLOTS = 9  # that are printed; an export has them all


def _opened(arguments: Arguments) -> tuple[JournalReader, JournalState]:
    path = path_of(arguments["problem"])
    if others := arguments.keys() - _OPTIONS:
        raise InputError(
            f"{option_name(min(others))} does not apply to looking at a journal. "
            f"To go on with its run, give --resume {shell_line([str(path)])} in its place."
        )
    with naming("view"):
        view = choice("view of a journal", {name: name for name in JOURNAL_VIEWS}).parse(
            arguments.get("view", "cost")
        )
    return JournalReader(path), JournalState(str(view))


def view_journal(arguments: Arguments) -> int:
    from gftui.cli.screen import open_journal

    reader, state = _opened(arguments)
    require_terminal()
    open_journal(reader, state, arguments)
    return 0


def print_journal(arguments: Arguments) -> int:
    output.check_exports(arguments)
    reader, state = _opened(arguments)
    reader.read()
    history = CallHistory.of(reader)
    if "export" in arguments:
        output.export_if_asked(journal.draw(history, state), history.title, arguments)
    if "json" in arguments:
        print(strict_json(_fields(history)))
        return 0
    output.say(_summary(history))
    sheet = journal.draw(history, JournalState(state.view, plots=_MOST_PLOTS))
    if sheet.table:
        output.say(table_lines(sheet.table, digits=8))
    elif sheet.plots:
        output.show(sheet, arguments)
    return 0


def _fields(history: CallHistory) -> dict[str, object]:
    reader, best, entries = history.reader, history.best, history.entries
    fields: dict[str, object] = {"reading": history.title, "names": reader.names}
    fields |= dict.fromkeys(("best_x", "best_cost", "best_outputs", "best_is_feasible"))
    if best is not None:
        outputs = history.outputs(best) or None
        fields |= {
            "best_x": history.points[:, best],
            "best_cost": history.values[best],
            "best_outputs": outputs,
            "best_is_feasible": reader.feasible,
        }
    calls = {"x": history.points.T, "cost": history.values, "seconds": [entry.seconds for entry in entries]}
    calls["failure"] = [entry.failure for entry in entries]
    calls["outputs"] = [entry.outputs for entry in entries] if reader.shape.count else None
    counts = {
        "evaluations": len(entries),
        "failed_calls": len(history.failed),
        "damaged_lines": reader.damaged,
    }
    return fields | counts | {"output_names": reader.shape.names, "calls": calls}


def _summary(history: CallHistory) -> list[Words]:
    facts = {"work": journal.work_in_words(history)}
    if (best := history.best) is not None:
        facts = {"best": f"call {best + 1:,}: {journal.call_in_words(history, best)}", **facts}
    if history.failed:
        facts["failed"] = (
            f"call {history.failed[-1] + 1:,} {journal.call_in_words(history, history.failed[-1])}"
        )
    if names_code(history.settings):
        facts["go on"] = shell_line(["gftui", "run", "--resume", str(history.reader.path)])
    return [[(history.title, Ink.STRONG)], *fact_lines(facts)]
