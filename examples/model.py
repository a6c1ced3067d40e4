"""Find the damping and stiffness of a spring from noisy measurements of its swing.

    gftui run examples/model.py:cost --start damping=1,stiffness=3

The measurements are generated below, with damping 0.4 and stiffness 4.
"""

import numpy as np

TIMES = np.linspace(0, 5, 200)


def position(damping: float, stiffness: float, times: np.ndarray) -> np.ndarray:
    """A mass released from 1. An overdamped spring has no value here, which gftui works around."""
    if damping**2 >= 4 * stiffness:
        raise ValueError("the spring does not swing")
    decay, frequency = damping / 2, np.sqrt(stiffness - damping**2 / 4)
    return np.exp(-decay * times) * (
        np.cos(frequency * times) + decay / frequency * np.sin(frequency * times)
    )


measured = position(0.4, 4, TIMES) + np.random.default_rng(0).normal(0, 0.01, len(TIMES))
samples = np.column_stack([TIMES, measured])


def loss(x: np.ndarray, batch: np.ndarray) -> float:
    """The mean squared error over some rows of `samples`."""
    times, positions = batch.T
    return float(np.mean((position(x[0], x[1], times) - positions) ** 2))


def cost(x: np.ndarray) -> float:
    return loss(x, samples)
