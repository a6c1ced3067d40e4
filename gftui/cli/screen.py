"""Handing the terminal to the explorer."""

import gc
import sys
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING

from gftui.app.launch import launch, run_in_terminal
from gftui.cli import import_quickly
from gftui.cli.opening import Arguments, call_options
from gftui.session.view_state import VIEWS, ViewState

if TYPE_CHECKING:
    from core.evaluation.journal_reader import JournalReader
    from gftui.views.journal import Page

# Nelder-Mead needs the last, which takes far longer to import than a race to run; the others are its
# largest parts. Only our own process imports them unasked, since they add to the warning filters.
_SCIPY = "scipy.linalg", "scipy.sparse", "scipy.special", "scipy.spatial", "scipy.optimize"
_IDLE_IMPORTS = *(f"gftui.views.{view}" for view in VIEWS), *_SCIPY
_OBJECTS_PER_COLLECTION = 10_000  # Python's 700 would set the collector off several times in each paint
# What plotext imports and gftui never uses: optional packages for images and video, which may be missing,
_PLOTEXT_EXTRAS = "PIL", "ffpyplayer", "yt_dlp"
# and the modules of its manual and its tests, with the name that it takes from each.
_PLOTEXT_UNUSED = {"plotext._doc.doc": "docs", "plotext._tests.run": "test"}


def _import_plotext_to_draw() -> None:
    """The rest of it would delay the first plot by 40 ms. The process is our own."""
    for name, taken in _PLOTEXT_UNUSED.items():
        vars(sys.modules.setdefault(name, ModuleType(name))).setdefault(taken, None)
    hidden = [name for name in _PLOTEXT_EXTRAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import
    import_quickly("plotext")
    for name in hidden:
        del sys.modules[name]


def open_explorer(state: ViewState, arguments: Arguments, choose_lesson: bool = False) -> None:
    _import_plotext_to_draw()
    import_quickly("gftui.app.explorer")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    options = call_options(arguments)
    with suppress(KeyboardInterrupt):  # a signal to end has closed the explorer, and nothing was cut short
        launch(state, arguments.get("theme"), arguments.get("markers"), options, choose_lesson, _IDLE_IMPORTS)


def open_journal(reader: "JournalReader", page: "Page", arguments: Arguments) -> None:
    _import_plotext_to_draw()
    viewer = import_quickly("gftui.app.journal_viewer").JournalViewer
    run_in_terminal(viewer(reader, page, arguments.get("theme"), arguments.get("markers")))
