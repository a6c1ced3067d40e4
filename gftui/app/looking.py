"""Looking closer: zooming, panning, reading values, and showing one plot alone."""

import math
from dataclasses import replace

import numpy as np

from core.model.errors import InputError
from gftui import views
from gftui.app.controller import Controller
from gftui.app.panels import Panel, Panels
from gftui.plot.chart import Area
from gftui.plot.reading import Reading
from gftui.plot.scale import Scale, scales
from gftui.plot.sheet import Plot, Sheet
from gftui.session.view_state import Span, ViewState

KEY_ZOOM, _WHEEL_ZOOM = 2.0, 1.25
_PAN, _WHEEL_PAN = 0.2, 0.05  # of the window
_NARROWEST = 1e-13  # of its ends' size: floats have few values in less


def _panels(app: Controller) -> Panels:
    return app.screen_stack[0].query_one(Panels)


def _first_plot(app: Controller) -> tuple[Panel, Area]:
    panel = _panels(app).main
    if not panel.areas:
        raise InputError("There is no plot here yet.")
    return panel, panel.areas[0]


def _latest(scale: Scale, state: ViewState, view: str) -> Scale:
    """Keys can come faster than paints, so the state may have a newer window than the screen."""
    span = replace(state, view=view).span(scale.axis.label)
    if not span or (scale.axis.chosen and span == scale.axis.span):
        return scale
    low, high = map(math.log10, span) if scale.axis.log else span
    return replace(scale, low=low, high=high)


def _moved(scale: Scale, low: float, high: float) -> Span:
    """Between these fractions of the axis, in as few digits as keep its ends in place."""
    ends = scale.value(low), scale.value(high)
    size, width = max(map(abs, ends)), ends[1] - ends[0]
    if not (_NARROWEST * size < width and 1e-290 < size < 1e290 and (ends[0] > 0 or not scale.axis.log)):
        raise InputError("That is as far as the numbers go.")
    digits = 4 + max(0, math.ceil(math.log10(size / width)))
    return float(f"{ends[0]:.{digits}g}"), float(f"{ends[1]:.{digits}g}")


def reframe(
    app: Controller, view: str, area: Area, zoom: float, about: tuple[float, float], pan: tuple[float, float]
) -> None:
    """`about` and `pan` are in fractions of the window. The point `about` stays where it is."""
    spans = {}
    for scale, fixed, shift in zip((area.x, area.y), about, pan, strict=True):
        low = fixed - fixed / zoom + shift
        spans[scale.axis.label] = _moved(_latest(scale, app.state, view), low, low + 1 / zoom)
    app.show(app.state.framed(view, spans))


@np.errstate(all="ignore")  # a sheet may hold any number
def _point_of_interest(area: Area, reading: Reading | None) -> tuple[float, float]:
    """In fractions: what is being read, else the last symbol, else the middle of the top curve."""
    plot, wanted = area.plot, float(area.x.fraction(reading.x)) if reading else 0.5
    points = [(mark.x, mark.y) for mark in plot.marks[::-1] if mark.symbol and not reading]
    points += [(reading.x, reading.y)] if reading and plot.field else []
    for curve in plot.curves[::-1]:
        seen = np.flatnonzero(area.x.holds(curve.x) & area.y.holds(curve.y))
        if len(seen):
            nearest = seen[abs(area.x.fraction(curve.x[seen]) - wanted).argmin()]
            points.append((curve.x[nearest], curve.y[nearest]))
    inside = [(x, y) for x, y in points if area.x.holds(x) and area.y.holds(y)]
    return (
        (float(area.x.fraction(inside[0][0])), float(area.y.fraction(inside[0][1]))) if inside else (0.5, 0.5)
    )


def zoom(app: Controller, factor: float) -> None:
    panel, area = _first_plot(app)
    reframe(app, panel.view, area, factor, _point_of_interest(area, panel.reading), (0, 0))


def pan(app: Controller, right: int, up: int) -> None:
    panel, area = _first_plot(app)
    reframe(app, panel.view, area, 1, (0, 0), (_PAN * right, _PAN * up))


def wheel(app: Controller, event: Panels.Scrolled) -> None:
    right, up = event.pan
    reframe(
        app, event.view, event.area, _WHEEL_ZOOM**event.up, event.about, (_WHEEL_PAN * right, _WHEEL_PAN * up)
    )


def reset(app: Controller) -> None:
    """Every window on the screen."""
    shown = [panel.view for panel in _panels(app).shown]
    app.show(replace(app.state.unframed(*shown), turn=ViewState.turn, tilt=ViewState.tilt))


def read(app: Controller, columns: int) -> None:
    """Shows the reading line, or moves it."""
    panel, area = _first_plot(app)
    if area.plot.camera:
        raise InputError("Values can be read in the landscape view, which has the same window.")
    across, up = _point_of_interest(area, panel.reading)
    if panel.reading and area.x.holds(panel.reading.x):
        across = min(max(float(area.x.fraction(panel.reading.x)) + columns / area.width, 0), 1)
    panel.reading = Reading(area.x.axis.label, area.x.value(across), area.y.value(up))


def stop_reading(app: Controller) -> bool:
    """Says whether there was a reading."""
    reading = [panel for panel in _panels(app).shown if panel.reading]
    for panel in reading:
        panel.reading = None
    return bool(reading)


def next_panel(app: Controller) -> None:
    """Each plot of the view alone, and then all of them again."""
    state = app.state
    sheet = views.draw(state.view, replace(state, panel=None), app.scheduler)
    count = len(sheet.plots)
    if count + bool(sheet.table) < 2 and not state.panel:
        raise InputError("This view has only one plot.")
    following = (state.panel or 0) + 1
    app.show(replace(state, panel=following if following <= count else None))


def as_shown(app: Controller, sheet: Sheet) -> Sheet:
    """With the screen's spans, which also depend on the panel's shape and on earlier tuning."""
    areas = {area.plot.title: area for area in _panels(app).main.areas}

    def spanned(plot: Plot) -> Plot:
        x, y = (area.x, area.y) if (area := areas.get(plot.title)) else scales(plot)
        return replace(plot, x=replace(plot.x, span=x.span), y=replace(plot.y, span=y.span))

    return replace(sheet, plots=tuple(map(spanned, sheet.plots)))
