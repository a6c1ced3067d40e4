"""gftui, and gftui lesson."""

import gc
import textwrap

from gftui.app.launch import has_terminal, launch, require_terminal
from gftui.cli.opening import Arguments, ask_before_running, call_options, opened, save_if_asked
from gftui.loading import names_code
from gftui.scene import Scene
from gftui.study import Immediate

_EXAMPLE = {"problem": "bowl", "delta": 0.01}


def explore_command(arguments: Arguments) -> int:
    if not arguments.keys() & {"problem", "command"}:
        arguments = _EXAMPLE | dict(arguments)
    if "save" not in arguments and names_code(arguments):  # else bad input is named first
        require_terminal()
    with opened(arguments) as scene:
        save_if_asked(scene, arguments)
        if has_terminal() or "save" not in arguments:
            _launch(scene, arguments)
    return 0


def _launch(scene: Scene, arguments: Arguments, choose_lesson: bool = False) -> None:
    launch(scene, arguments.get("theme"), arguments.get("markers"), call_options(arguments), choose_lesson)


def lesson_command(arguments: Arguments) -> int:
    from gftui import lessons
    from gftui.cli.listing import print_sections
    from gftui.lessons.lesson import find
    from gftui.settings import naming
    from gftui.wording import printable

    printed = "print" in arguments or not has_terminal()
    if printed and "name" not in arguments:
        print_sections({"lessons": lessons.titles()})
        return 0
    lesson = find(arguments.get("name", "1"))
    ask_before_running(lesson.recipe, lesson.name, arguments)
    with naming(lesson.name), opened(arguments, lesson.recipe) as cooked:
        scene = lesson.begun(cooked)
        if not printed:
            _launch(scene, arguments, choose_lesson="name" not in arguments)
            return 0
        gc.enable()
        parts = lesson.title, lesson.text, lesson.claimed(scene, Immediate()), f"Try it: {lesson.to_try}"
        print("\n\n".join(textwrap.fill(printable(part), 88) for part in parts))
    return 0
