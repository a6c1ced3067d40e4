"""A view to a file, in the format that its name ends with."""

from importlib.util import find_spec
from pathlib import Path

from core.model.errors import InputError
from gftui.plot.numbers import as_csv, as_json
from gftui.plot.sheet import Sheet
from gftui.session import files

_FIGURES = ("png", "svg", "pdf")


def check_export(path: Path, replace: bool) -> str:
    """The format, if the file can be written in it."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("csv", "json", *_FIGURES):
        raise InputError(f"The name {path} must end in .csv, .json, .png, .svg or .pdf.")
    if kind in _FIGURES and not find_spec("matplotlib"):
        raise InputError("Figures need matplotlib: pip install matplotlib. CSV and JSON work without it.")
    files.check_free(path, replace)
    return kind


def export(sheet: Sheet, title: str, path: Path, replace: bool = False) -> None:
    """The title is for a figure whose sheet has none."""
    kind = check_export(path, replace)
    if kind in _FIGURES:
        from gftui.plot.figure import as_figure

        data = as_figure(sheet, title if sheet.title is None else sheet.title, kind)
    else:
        data = as_csv(sheet) if kind == "csv" else as_json(sheet)
    files.write(path, data, replace)
