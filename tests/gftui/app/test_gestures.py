"""The wheel, a drag, a paste and Ctrl-Z, as the bytes that a terminal sends for them."""

import re
import shlex

import pytest

from tests.terminal import GFTUI, Terminal

LEFT, DRAG, WHEEL_UP, WHEEL_DOWN, SHIFT = 0, 32, 64, 65, 4


def mouse(button, column, row, released=False):
    """xterm's SGR report, which counts from 1."""
    return f"\x1b[<{button};{column + 1};{row + 1}{'m' if released else 'M'}"


def place_of(symbol, terminal):
    lines = terminal.text.splitlines()[3:]  # under the sliders
    return next(((line.index(symbol), row) for row, line in enumerate(lines, 3) if symbol in line), None)


def test_the_wheel_zooms_about_the_pointer_and_pans_with_shift():
    with Terminal([*GFTUI, "bowl", "--view", "landscape", "--iters", "3"], (80, 24)) as terminal:
        terminal.expect("○", "✚", "Unfinished")
        start, minimum = place_of("○", terminal), place_of("✚", terminal)
        terminal.type(mouse(WHEEL_DOWN, *minimum) * 3)
        terminal.until(lambda: (at := place_of("○", terminal)) and at[1] > start[1] + 1)
        terminal.expect("Z resets", "✚")
        column, row = place_of("✚", terminal)
        assert (column, row) == pytest.approx(minimum, abs=1)
        terminal.type(mouse(WHEEL_UP + SHIFT, *minimum) * 2)
        terminal.until(lambda: (at := place_of("✚", terminal)) and at[0] > column + 3)
        terminal.type("Z")
        terminal.until(lambda: place_of("○", terminal) == start)


def test_the_near_side_of_the_surface_follows_a_drag():
    arguments = ["x^2 + y^2", "--start", "0,-1", "--view", "surface", "--turn", "0"]
    with Terminal([*GFTUI, *arguments], (80, 24)) as terminal:
        terminal.expect("○", "Converged")
        column, row = place_of("○", terminal)
        moves = "".join(mouse(DRAG, column + step, row) for step in range(1, 13))
        terminal.type(mouse(LEFT, column, row) + moves + mouse(LEFT, column + 12, row, released=True))
        terminal.until(lambda: (at := place_of("○", terminal)) and at[0] > column + 5)


@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_a_pasted_formula_keeps_all_its_lines(newline):
    with Terminal([*GFTUI, "bowl"], (80, 24)) as terminal:
        terminal.expect("Stalled")
        terminal.type("f")
        terminal.expect("rosenbrock")
        terminal.type(f"\x1b[200~(x-1)^2{newline}  + 3(y-2)^2{newline}  + z^4{newline}\x1b[201~")
        terminal.expect("z^4")
        terminal.type("\r")
        terminal.expect("(x − 1)² + 3(y − 2)² + z⁴", "n = 3", "cost −")


def test_ctrl_z_gives_the_shell_back_and_fg_the_whole_screen():
    with Terminal(["bash", "--norc", "-i"], (80, 24), PS1="ready$ ", HISTFILE="") as terminal:
        terminal.expect("ready$")
        terminal.type(shlex.join([*GFTUI, "bowl", "--view", "landscape"]) + "\r")
        terminal.expect("Stalled", "minimum")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        assert re.findall(rb"\x1b\[\?(?:1049|1003)([hl])", terminal.output)[-2:] == [b"l", b"l"]
        terminal.type("clear; echo $((6 * 7))\r")
        terminal.until(lambda: "42" in terminal.text and "landscape:" not in terminal.text)
        terminal.type("fg\r")
        terminal.expect("landscape: y against x", "Stalled", "q quit")
        terminal.type("D")
        terminal.expect("0.002")
        terminal.type("q")
        terminal.expect("ready$")


@pytest.mark.parametrize("size", [(60, 18), (80, 24)])
def test_a_long_diagnosis_is_shown_whole(size):
    arguments = ["linear-regression", "--method", "exact", "--batch", "10"]
    with Terminal([*GFTUI, *arguments], size) as terminal:
        terminal.until(lambda: re.search(r"Stalled.*iterations\.", " ".join(terminal.text.split())))
        terminal.expect("q quit", "cost − minimum")
