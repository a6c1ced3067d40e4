"""What constraints rule out of a field: faded, and hatched, so that it shows without colour too."""

from dataclasses import replace

import numpy as np

from core.model.arrays import Mask
from gftui.plot.geometry import resampled
from gftui.plot.palette import Look
from gftui.plot.picture import BLANK, Picture
from gftui.plot.relief import OVERSAMPLING, Backdrop
from gftui.plot.scale import Scale
from gftui.plot.sheet import Field, Ink
from gftui.plot.surface import Scene

_SPACING = 4  # columns from one line of the hatching to the next


def forbidden(field: Field, x: Scale, y: Scale, width: int, height: int) -> Mask | None:
    """At even steps across the window, with a row for each y."""
    if field.slack is None:
        return None
    return resampled(replace(field, values=field.slack), x, y, width, height) < 0


def cells_from_above(field: Field | None, x: Scale, y: Scale, columns: int, rows: int) -> Mask | None:
    cells = forbidden(field, x, y, columns, rows) if field else None
    return None if cells is None else cells[::-1]


def cells_of_surface(field: Field, x: Scale, y: Scale, scene: Scene) -> Mask | None:
    if (texels := forbidden(field, x, y, *scene.ground.heights.shape)) is None:
        return None
    pixels = (texels.take(scene.texels) & scene.covered).T[::-1]
    return np.asarray(pixels[OVERSAMPLING :: 2 * OVERSAMPLING, ::OVERSAMPLING])


def hatch(picture: Picture, ruled_out: Mask, vacant: Mask, shades: Backdrop | None, look: Look) -> None:
    """The `vacant` cells have no curve or label on them."""
    cells = ruled_out & vacant
    rows, columns = np.indices(cells.shape)
    lines = cells & ((rows + columns) % _SPACING == 0)
    picture.chars[cells] = BLANK
    picture.chars[lines], picture.ink[cells] = ord("/" if look.markers == "ascii" else "╱"), Ink.MUTED
    if shades:
        picture.paper[ruled_out] = shades.faded[ruled_out]
