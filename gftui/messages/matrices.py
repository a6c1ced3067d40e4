"""What is said of a Jacobian or a Hessian."""

from collections.abc import Sequence

import numpy as np

from core.derivatives.jacobian import MeasuredMatrix
from core.model.notation import counted, listed

_MOST_NAMED = 4
_FLAWS = {
    "kink": "At a kink, where the two sides differ",
    "unreliable": "Unreliable, as f jumps, is too rough or has too few values",
}


def matrix_caveats(found: MeasuredMatrix, rows: Sequence[str], columns: Sequence[str]) -> str:
    """Nothing, if every entry can be taken as it stands. A Hessian's entry is named once."""
    status, sentences = np.triu(found.status) if rows is columns else found.status, []
    for flaw, words in _FLAWS.items():
        if entries := [f"({rows[i]}, {columns[j]})" for i, j in np.argwhere(status == flaw)]:
            sentences.append(f"{words}: {listed(entries, _MOST_NAMED)}.")
    return " ".join(sentences)


def out_of_budget(usual: int) -> str:
    return f"The budget ran out before every entry was sure. About {counted(usual, 'call')} are usual."
