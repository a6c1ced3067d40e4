"""Calibrate a model of predators and their prey (Lotka–Volterra) to noisy counts of both.

    gftui run examples/predators.py:residuals --start birth=1,predation=0.1,death=1,growth=0.05

The counts are generated below, with birth 1.1, predation 0.09, death 0.8 and growth 0.03. The model is solved
at scipy's default tolerance of 1e-3, which leaves the residuals slightly jagged.
"""

import numpy as np
from scipy.integrate import solve_ivp

YEARS = np.linspace(0.5, 10, 20)
FIRST_COUNTS = (30.0, 4.0)


def populations(rates: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
    birth, predation, death, growth = rates

    def change(time: float, counts: np.ndarray) -> list[float]:
        prey, predators = counts
        return [prey * (birth - predation * predators), predators * (growth * prey - death)]

    return solve_ivp(change, (0, YEARS[-1]), FIRST_COUNTS, t_eval=YEARS, rtol=tolerance).y.ravel()


counted = populations(np.array([1.1, 0.09, 0.8, 0.03]), 1e-9) + np.random.default_rng(0).normal(0, 1, 40)


def residuals(rates: np.ndarray) -> np.ndarray:
    return populations(rates) - counted
