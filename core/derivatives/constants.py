"""The thresholds that the automatic derivative's modules share. Each keeps its own at its top."""

VISIBLE = 4.5  # standard deviations beyond which something is not noise
CLEAR = 10  # standard deviations beyond which its size, too, can be relied on
COVERAGE = 2.8  # standard deviations in an error bar
DISTINCT = 3  # error bars between two slopes that surely differ
NEGLIGIBLE = 1e-9  # a relative discrepancy that only widens the error bar
LEAST_RATIO = 1.35  # of neighbouring steps: closer ones would let any shape pass for a polynomial
SPACING = 2.0731  # of the rows: not round, so that no period of f divides several steps
WIDE_RATIO = 1.9  # of two steps whose differences show a rate of growth
REACH = 0.487  # of the scale, max(|x|, 1): how far probes go, unless f is known to be straight
WIDE_STAIR = 0.05  # of the scale: a stair too wide for rounding
SMALL = 0.01  # a step that is small next to a length, or a jump next to a value
SURE_DIGITS = 15  # of a double: 3 * 0.731 has three decimals, whatever its last bits say
