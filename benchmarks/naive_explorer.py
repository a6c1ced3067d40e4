"""The explorer that the key-press benchmark is measured against: a plain loop, drawn by textual-plotext.

It runs in an environment of its own, because textual-plotext needs plotext 5.
"""

import numpy as np
from textual.app import App
from textual_plotext import PlotextPlot

RUNS, ITERATIONS = 25, 2000
ORIGIN = np.array([-1.25, 0.5])
FACTORS = {"d": (0.5, 1), "D": (2, 1), "a": (1, 0.8), "A": (1, 1.25)}


def cost(p):
    return 100 * (p[1] - p[0] ** 2) ** 2 + (1 - p[0]) ** 2


def history(generator, delta, alpha):
    p = ORIGIN
    for _ in range(ITERATIONS):
        z = generator.standard_normal(2)
        direction, here = z / np.sqrt(z @ z), cost(p)
        p = p - alpha * (cost(p + delta * direction) - here) / delta * direction
        yield here


def forward_error(delta):
    x, y = ORIGIN
    true = np.array([-400 * x * (y - x * x) - 2 * (1 - x), 200 * (y - x * x)])
    return np.linalg.norm([(cost(ORIGIN + step) - cost(ORIGIN)) / delta for step in delta * np.eye(2)] - true)


class NaiveExplorer(App):
    CSS = "Screen { layout: horizontal; }"
    settings = np.array([1e-3, 1e-3])

    def compose(self):
        self.panels = PlotextPlot(), PlotextPlot()
        yield from self.panels

    def on_mount(self):
        self.plot()

    def on_key(self, event):
        if event.key in FACTORS:
            self.settings = self.settings * FACTORS[event.key]
            self.plot()

    def plot(self):
        delta, alpha = self.settings.tolist()
        costs = np.array([list(history(np.random.default_rng(run), delta, alpha)) for run in range(RUNS)])
        mean, deviation = costs.mean(axis=0), costs.std(axis=0)
        left, right = (panel.plt for panel in self.panels)
        left.clear_data()
        for line in (mean + deviation, np.maximum(mean - deviation, 0.1 * mean), mean):
            left.plot(np.log10(line).tolist(), marker="braille")
        powers = np.linspace(-14, 0, 100)
        right.clear_figure()
        right.plot(
            powers.tolist(), [np.log10(forward_error(10**power)) for power in powers], marker="braille"
        )
        right.vline(np.log10(delta))
        for panel in self.panels:
            panel.refresh()


if __name__ == "__main__":
    NaiveExplorer().run()
