"""Handing the terminal to the explorer."""

import gc
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gftui.app.launch import launch, run_in_terminal
from gftui.cli import import_quickly
from gftui.cli.opening import Arguments, call_options
from gftui.session.view_state import VIEWS, ViewState

if TYPE_CHECKING:
    from core.evaluation.journal_reader import JournalReader
    from gftui.views.journal import JournalState

# Nelder-Mead needs the last, which takes far longer to import than a race to run; the others are its
# largest parts. Only our own process imports them unasked, since they add to the warning filters.
_SCIPY = "scipy.linalg", "scipy.sparse", "scipy.special", "scipy.spatial", "scipy.optimize"
_IDLE_IMPORTS = *(f"gftui.views.{view}" for view in VIEWS), *_SCIPY
_OBJECTS_PER_COLLECTION = 10_000  # Python's 700 would set the collector off several times in each paint
# What our libraries import and gftui never uses: plotext's optional packages for images and video,
_PLOTEXT_EXTRAS = "PIL", "ffpyplayer", "yt_dlp"
# and these modules, with the one name that is taken from each.
_UNUSED = {
    "plotext._doc.doc": "docs",
    "plotext._tests.run": "test",
    "textual.types": "IgnoreReturnCallbackType",  # for annotations; it imports many widgets
    "platformdirs": "user_downloads_path",  # for Textual's screenshots
}


def _stand_in(name: str, taken: str) -> ModuleType:
    """A module in which that name is None. Asked for another, it makes way for the real one."""

    def real(attribute: str) -> object:
        if attribute.startswith("__"):  # the import system's own questions
            raise AttributeError(attribute)
        if sys.modules.get(name) is module:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    module = ModuleType(name)
    vars(module).update({taken: None, "__getattr__": real})
    return module


def _import_app(name: str) -> ModuleType:
    """Without what is never used, which would delay the first plot by 50 ms. The process is our own."""
    wanted: dict[str, Any] = dict.fromkeys(_PLOTEXT_EXTRAS)  # None fails an import
    wanted |= {module: _stand_in(module, taken) for module, taken in _UNUSED.items()}
    stand_ins = {module: each for module, each in wanted.items() if module not in sys.modules}
    sys.modules.update(stand_ins)
    app = import_quickly(name)
    for module, each in stand_ins.items():
        if sys.modules[module] is each:
            del sys.modules[module]
    return app


def open_explorer(state: ViewState, arguments: Arguments, choose_lesson: bool = False) -> None:
    _import_app("gftui.app.explorer")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    options = call_options(arguments)
    with suppress(KeyboardInterrupt):  # a signal to end has closed the explorer, and nothing was cut short
        launch(state, arguments.get("theme"), arguments.get("markers"), options, choose_lesson, _IDLE_IMPORTS)


def open_journal(reader: "JournalReader", state: "JournalState", arguments: Arguments) -> None:
    viewer = _import_app("gftui.app.journal_viewer").JournalViewer
    run_in_terminal(viewer(reader, state, arguments.get("theme"), arguments.get("markers")))
