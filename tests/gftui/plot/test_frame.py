"""The box round a canvas."""

from gftui.plot.frame import frame


def test_labels_lie_under_their_ticks_and_one_that_cannot_is_left_out():
    x_ticks = {0: "-1000", 3: "lost", 8: "abcd", 12: "xyzzy", 21: "2000"}
    assert frame(22, 2, 3, x_ticks, {0: "a", 1: "bcd"}).lines() == [
        "   ┌──────────────────────┐",
        "bcd┤                      │",
        "  a┤                      │",
        "   └┬───────┬───┬────────┬┘",
        "    -1000  abcd xyzzy 2000 ",
    ]
