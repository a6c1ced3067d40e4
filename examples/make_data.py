"""Write decay.csv: a made-up voltage, 5·exp(−t/2.5) + 0.4, read with noise of deviation 0.05."""

from pathlib import Path

import numpy as np

time = np.linspace(0, 12, 49)
voltage = 5 * np.exp(-time / 2.5) + 0.4 + np.random.default_rng(0).normal(0, 0.05, len(time))
rows = np.column_stack([time, voltage])

if __name__ == "__main__":
    path = Path(__file__).with_name("decay.csv")
    np.savetxt(path, rows, fmt=["%.2f", "%.4f"], delimiter=",", header="Time (s),Voltage (V)", comments="")
