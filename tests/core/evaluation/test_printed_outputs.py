"""Named outputs, as real programs print them."""

from math import nan

import pytest
from numpy.testing import assert_equal

from core.evaluation.backends.printed_outputs import printed_outputs
from core.evaluation.backends.shape import Shape


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("peak    =  4.496746e+00 at=  4.466836e+03\nngspice-39 done", {"peak": 4.496746, "at": 4466.836}),
        (" CL =  0.4512   CD = 1.25D-02\n Cm = -.05", {"CL": 0.4512, "CD": 0.0125, "Cm": -0.05}),
        ("a=1,b=2; c = 3, d = −4.", {"a": 1, "b": 2, "c": 3, "d": -4}),
        ("[12:30:01] INFO: iter 7 drag = 3 N\n[12:30:02] INFO: iter 8 drag = 2 N", {"drag": 2}),
        ("max stress (MPa) ..... = 5\nmin stress [MPa] = 1", {"max stress": 5, "min stress": 1}),
        ("v(out) = 1.5 +/- 0.1\n# i(v1) := -2", {"v(out)": 1.5, "i(v1)": -2}),
        ("lift = 2\nlift: 3\ndrag: 4", {"lift": 2, "drag": 4}),
        ("r = 1 2 3\ns = [4. 5.]\nt = 6, 7\nu[0] = 8\nu[1] = 9",
         {"r": [1, 2, 3], "s": [4, 5], "t": [6, 7], "u": [8, 9]}),
        ("a = 1,5\nb = 4.7k\nc = 12:30\nd = NaN\ne = *****", dict.fromkeys("abcde", nan)),
        ("drag = 1\ndrag = failed\nmode = fast\nx <= 2\ny == 3", {"drag": nan}),
        ('{"a": 0}\nstarting\n{\n  "a": 1,\n  "r": [\n    2,\n    3\n  ],\n  "note": "b = 4"\n}\ndone',
         {"a": 1, "r": [2, 3]}),
        ('{"wing": {"lift": 1e3, "grid": [[1, 2], [3, 4]]}, "x": null}',
         {"wing.lift": 1e3, "wing.grid": [1, 2, 3, 4], "x": nan}),
        ("{'drag': 0.5, 'lift': 2}", {"drag": 0.5, "lift": 2}),
        ("solving\n[1, -2.5]\n", {"residuals": [1, -2.5]}),
        ("[1, -2.5]\n0.25", {}),
        ("[1] 0.25", {}),
    ],
)  # fmt: skip
def test_what_is_read(text, expected):
    assert_equal(printed_outputs(text)[0], expected)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("max_stress", "max stress"),
        ("stress", None),
        ("v_out", "v(out)"),
        ("Cd", "cd"),
        ("drag", "final drag"),
        ("r[1]", "r"),
        ("r[2]", None),
    ],
)
def test_a_name_means_the_one_output_that_fits(name, label):
    shape = Shape.named(["max stress", "min stress", "v(out)", "cd", "final drag", "r[0]", "r[1]"])
    found = shape.find(name)
    assert (found and found[0][0]) == label
