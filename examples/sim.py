#!/usr/bin/env python3
"""A stand-in for a simulator: the yearly cost of a pipeline, printed to eight digits.

    gftui run --command 'python3 examples/sim.py {diameter} {lagging}' --start diameter=0.5,lagging=0.1

A wide pipe costs more steel and less pumping; thick lagging costs more wool and less heat.
"""

import math
import sys

diameter, lagging = map(float, sys.argv[1:])
if diameter <= 0 or lagging <= 0:
    sys.exit("the diameter and the lagging must be positive")

steel = 40 * diameter
pumping = 0.02 / diameter**5
wool = 90 * math.pi * lagging * (diameter + lagging)
heat = 2 / math.log(1 + 2 * lagging / diameter)

print(f"steel {steel:.2f}, pumping {pumping:.2f}, wool {wool:.2f}, heat {heat:.2f}")
print(f"cost = {steel + pumping + wool + heat:.7E}")
