"""gftui."""

from gftui.app.launch import has_terminal, require_terminal
from gftui.cli.opening import Arguments, opened, path_of, save_if_asked
from gftui.cli.screen import open_explorer
from gftui.session.loading import names_code
from gftui.session.saved import is_journal, is_saved

_EXAMPLE = {"problem": "bowl", "delta": 0.01}
_OF_A_LESSON = {"problem", "theme", "markers", "trust"}  # any other option asks for its experiment


def explore_command(arguments: Arguments) -> int:
    if is_journal(arguments.get("problem", "")):
        from gftui.cli.journal import view_journal

        return view_journal(arguments)
    if not arguments.keys() & {"problem", "command", "resume"}:
        arguments = _EXAMPLE | dict(arguments)
    if _asks_for_lesson(arguments):
        from gftui.cli.lesson import lesson_command

        return lesson_command(
            {"name" if key == "problem" else key: value for key, value in arguments.items()}
        )
    if "errors" in arguments:
        arguments = {"view": "fit", **arguments}
    runs_code = names_code(arguments) or "resume" in arguments
    if runs_code and "save" not in arguments:  # else bad input is named first
        require_terminal()
    with opened(arguments) as state:
        save_if_asked(state, arguments)
        if has_terminal() or "save" not in arguments:
            open_explorer(state, arguments)
    return 0


def _asks_for_lesson(arguments: Arguments) -> bool:
    if not (arguments.keys() <= _OF_A_LESSON and is_saved(arguments["problem"])):
        return False
    from gftui.lessons.lesson import is_lesson

    return is_lesson(path_of(arguments["problem"]))
