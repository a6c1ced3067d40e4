"""A sheet's numbers, as JSON or CSV."""

import csv
import io
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gftui.plot.sheet import Plot, Sheet


def strict_json(value: object) -> str:
    """Numbers that are not finite become null."""
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind != "f" or np.isfinite(value).all():
            return value.tolist()
        entries = np.array(value, object)
        entries[~np.isfinite(value)] = None
        return entries.tolist()
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _series(plot: Plot) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with columns of one length, and only the points that are in the window."""
    for label, columns in _whole_series(plot):
        inside = np.ones(len(next(iter(columns.values()))), bool)
        for name, axis in (("x", plot.x), ("y", plot.y)):
            # A field reaches past the window, to fill a panel of any shape.
            if axis.span and name in columns and (axis.chosen or "value" in columns):
                (low, high), values = axis.span, columns[name]
                slack = 1e-9 * (values if axis.log else high - low)
                inside &= (values >= low - slack) & (values <= high + slack)
        yield label, {name: column[inside] for name, column in columns.items()}


def _whole_series(plot: Plot) -> Iterator[tuple[str, dict[str, Any]]]:
    for curve in plot.curves:
        band = {"low": curve.band[0], "high": curve.band[1]} if curve.band else {}
        yield curve.label, {"x": curve.x, "y": curve.y} | band
    if field := plot.field:
        x, y = np.meshgrid(field.x, field.y)
        flags = {} if field.diverged is None else {"diverged": field.diverged.ravel()}
        flags |= {} if field.slack is None else {"forbidden": field.slack.ravel() < 0}
        yield field.label, {"x": x.ravel(), "y": y.ravel(), "value": field.values.ravel()} | flags
    for mark in plot.marks:
        if mark.symbol and mark.label not in {curve.label for curve in plot.curves}:  # else it only names one
            yield mark.label or "point", {"x": np.array([mark.x]), "y": np.array([mark.y])}
    for guide in plot.guides:
        yield guide.label, {guide.axis: np.array([guide.at])}


def as_json(sheet: Sheet) -> bytes:
    plots = [
        {"title": plot.title, "x": plot.x.label, "y": plot.y.label}
        | {"series": [{"label": label} | columns for label, columns in _series(plot)]}
        for plot in sheet.plots
    ]
    table = sheet.table and [dict(zip(sheet.table.columns, row, strict=True)) for row in sheet.table.rows]
    return (strict_json({"plots": plots, "table": table, "note": sheet.note}) + "\n").encode()


def as_csv(sheet: Sheet) -> bytes:
    """A row for each point, and then those of the table, which has columns of its own."""
    series = [(plot.title, label, columns) for plot in sheet.plots for label, columns in _series(plot)]
    blocks = [({"plot": title, "series": label}, columns) for title, label, columns in series]
    if table := sheet.table:
        names = ("series", *table.columns[1:])
        named = zip(names, zip(*table.rows, strict=True), strict=False)
        blocks.append(({"plot": "table"}, {name: list(map(inert, column)) for name, column in named}))
    header = list(dict.fromkeys(name for same, columns in blocks for name in (*same, *columns)))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(inert, header))
    for same, columns in blocks:
        count = len(next(iter(columns.values()), ()))
        cells: list[Any] = [
            _plain(columns[name]) if name in columns else [inert(same.get(name))] * count for name in header
        ]
        writer.writerows(zip(*cells, strict=True))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads δ


def inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value
