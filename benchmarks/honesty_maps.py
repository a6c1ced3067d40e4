"""Families of functions whose Jacobians and Hessians benchmarks.honesty judges. Used in tuning."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from benchmarks.honesty_problems import (
    Map,
    Output,
    curve,
    dot,
    gaussian,
    noisy_output,
    offsets,
    power,
    printed_output,
    rounded_output,
    signed,
    skewed,
    spoiled,
    uniform,
    variables,
)


def _place(rng: Random) -> list[float]:
    return [rng.choice([0.0, 1.0, rng.uniform(-2, 2), rng.uniform(-2, 2)]) for _ in range(rng.randint(2, 4))]


def _blend(rng: Random, terms: Sequence[str]) -> str:
    """A weighted sum of some of the terms, so that some entries are exactly 0."""
    chosen = rng.sample(terms, rng.randint(1, len(terms)))
    return dot([signed(rng, -0.7, 0) for _ in chosen], chosen)


def _surfaces(rng: Random, terms: Sequence[str]) -> list[Output]:
    def surface() -> str:
        return f"({curve(rng, _blend(rng, terms))} {rng.choice('+*')} {curve(rng, _blend(rng, terms))})"

    return [Output(surface()) for _ in range(rng.randint(1, 5))]


def smooth_map(rng: Random) -> Map:
    x = _place(rng)
    return Map(_surfaces(rng, variables(len(x))), x)


def _with_term(rng: Random, term: Callable[[Sequence[str]], str]) -> Map:
    """One output, and half of the others, get a term of the offsets from the point."""
    smooth = smooth_map(rng)
    outputs = [
        Output(f"{output.formula} + {term(offsets(smooth.x))}")
        if place == 0 or rng.random() < 0.5
        else output
        for place, output in enumerate(smooth.outputs)
    ]
    rng.shuffle(outputs)
    return replace(smooth, outputs=outputs)


def rounded_map(rng: Random) -> Map:
    """Each output has its own number of digits."""
    spoil = rng.choice([rounded_output, printed_output])
    return spoiled(smooth_map(rng), lambda output: spoil(output, rng.randint(4, 10)))


def noisy_map(rng: Random) -> Map:
    """Each output has its own level of noise, or none."""
    draw, frozen = rng.choice([gaussian, uniform, skewed]), rng.random() < 0.3
    return spoiled(
        smooth_map(rng),
        lambda output: rng.choice([output, *[noisy_output(output, power(rng, -10, -2), draw, frozen)] * 3]),
    )


def scaled_map(rng: Random) -> Map:
    u = _place(rng)
    sizes = [power(rng, -9, 9) for _ in u]
    terms = [f"({x}/{size})" for x, size in zip(variables(len(u)), sizes, strict=True)]
    outputs = [Output(f"{power(rng, -12, 12)}*{each.formula}") for each in _surfaces(rng, terms)]
    return Map(outputs, np.multiply(u, sizes).tolist())


def mixed_speed_map(rng: Random) -> Map:
    """A variable that one output follows slowly, another follows fast."""
    x = _place(rng)
    outputs = [
        _surfaces(rng, [f"({power(rng, -3, 3)}*{offset} + 0.3)" for offset in offsets(x)])[0]
        for _ in range(4)
    ]
    return Map(outputs, x)


def cancelling_map(rng: Random) -> Map:
    def swamped(output: Output) -> Output:
        large = power(rng, 3, 11)
        return Output(f"({output.formula} + {large})" + rng.choice(["", f" - {large}"]), truth=output.formula)

    return spoiled(smooth_map(rng), swamped)


def rippled_map(rng: Random) -> Map:
    k = power(rng, 1, 3.5)
    return _with_term(
        rng, lambda d: f"{power(rng, -2, 1) / k}*sin({k}*{_blend(rng, d)} + {power(rng, -1, 0.5)})"
    )


def _beside(rng: Random, shapes: Sequence[str]) -> Map:
    def feature(d: Sequence[str]) -> str:
        return f"{power(rng, -1, 1)}*" + rng.choice(shapes).format(
            f"({_blend(rng, d)} + {signed(rng, -5, -1)})"
        )

    return _with_term(rng, feature)


def map_near_kink(rng: Random) -> Map:
    return _beside(rng, ["abs({})", "max(0, {})", "max(0, {})**2", "({} > 0)"])


def map_near_pole(rng: Random) -> Map:
    return _beside(rng, ["1/{}", "log(abs({}))", "sqrt(abs({}))"])


def bounded_map(rng: Random) -> Map:
    """At a corner, beside a bound, or in a narrow box."""
    subject = rng.choice([smooth_map, rounded_map, noisy_map])(rng)
    rooms = [rng.sample([rng.choice([0.0, power(rng, -8, -2)]), power(rng, -2, 1)], 2) for _ in subject.x]
    return replace(
        subject, bounds=[(x - below, x + above) for x, (below, above) in zip(subject.x, rooms, strict=True)]
    )


MAPS = (
    smooth_map, rounded_map, noisy_map, scaled_map, mixed_speed_map, cancelling_map, rippled_map,
    map_near_kink, map_near_pole, bounded_map,
)  # fmt: skip
