"""Calls of a black box: made apart, in parallel, counted and journalled.

`Calls` (dispatch) cuts a batch of points into requests for a `Target`, and its `Ledger` records the
replies in a `Journal`. A target is a Python function in this process (in_process), one in worker
processes (isolated, worker), or a program (program). `executor` runs requests side by side, and `checks`
holds those, and a resumed journal, against calls that are made alone (repeats). `outputs` says what a
call's numbers mean, and `seeds` which calls share their random numbers.
"""

from core.evaluation.options import CallOptions

__all__ = ["CallOptions"]  # not `Calls`, whose imports would delay every start
