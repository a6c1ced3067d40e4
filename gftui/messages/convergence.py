"""What a convergence table shows, in words."""

from collections.abc import Sequence

from core.analysis.convergence import LEVELS, Reference, Rung
from core.derivatives.stencils import Stencil
from core.model.notation import RAISED, number


def power_of_delta(power: float) -> str:
    if power % 1:
        return f"δ^{power:g}"
    return "δ" if power == 1 else f"δ{str(int(power)).translate(RAISED)}"


def explain_reference(reference: Reference) -> str:
    known = f"{number(reference.slope, 12)} ± {number(reference.error, 1)}"
    return known if reference.error else f"exactly {number(reference.slope, 15)}"


def explain_orders(stencil: Stencil) -> str:
    powers = " and ".join(map(power_of_delta, stencil.error_powers(LEVELS)))
    columns = " and ".join(f"R{level + 1}" for level in range(LEVELS))
    return f"{stencil.name} has order {stencil.order}; Richardson's {columns} cancel {powers}."


def explain_convergence(stencil: Stencil, rungs: Sequence[Rung]) -> str:
    said = explain_orders(stencil)
    first = next((rung for rung in rungs if rung.limit in ("rounding", "noise")), None)
    if first is None:
        return said
    if stencil.imaginary and first.limit == "rounding":
        return f"{said} Exact from δ = {number(first.delta)} down."
    return f"{said} {first.limit.capitalize()} takes over at δ = {number(first.delta)}."
