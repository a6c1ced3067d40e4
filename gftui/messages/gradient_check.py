"""What is said of a hand-written gradient."""

from collections.abc import Sequence

from core.analysis.gradient_check import Component
from core.derivatives.gradient import Gradient
from core.model.arrays import Array
from core.model.notation import counted, number

_MOST_LINES = 20
_DOUBTS = {
    "kink": "f has a kink here, with slopes {left} and {right}",
    "unreliable": "f jumps, is too rough or has too few values here, or the budget ran out",
    "imprecise": "they agree, but the error bar is too wide to show a mistake",
}


def explain_check(components: Sequence[Component], given: Array, measured: Gradient) -> str:
    wrong = [i for i, component in enumerate(components) if component.finding == "wrong"]
    unsure = [i for i, component in enumerate(components) if component.finding in _DOUBTS]
    whole = counted(len(components), "component")
    if not wrong and not unsure:
        text = "Every component of the gradient agrees with the measured slope."
        if (abs(measured.value) <= measured.error).all():
            text += (
                " Every slope is 0 here, which would hide a wrong sign or factor: check another point too."
            )
        return text
    if wrong:
        lines = [f"The gradient is wrong in {len(wrong)} of {whole}."]
        lines[0] += f" {len(unsure)} more could not be checked." * bool(unsure)
    else:
        lines = [f"The gradient could not be checked in {len(unsure)} of {whole}. Try another point."]
    listed = wrong + unsure
    lines += [_line(i, components[i], given[i], measured) for i in listed[:_MOST_LINES]]
    return "\n".join(lines + [f"  … and {len(listed) - _MOST_LINES} more"] * (len(listed) > _MOST_LINES))


def _line(i: int, component: Component, given: float, measured: Gradient) -> str:
    slope, error = measured.value[i], measured.error[i]
    start = f"  [{i}] given {number(given, 8)}, measured {number(slope, 8)} ± {number(error, 2)}: "
    if component.finding != "wrong":
        sides = {"left": number(measured.left[i], 6), "right": number(measured.right[i], 6)}
        return f"{start}cannot tell; {_DOUBTS[component.finding].format(**sides)}."
    if component.slip == "no-number":
        return f"{start}not a finite number."
    gap, factor = abs(given - slope), abs(component.factor)
    bars = f", or {number(float(gap) / float(error), 2)} error bars" if error else ""
    size = f"{number(factor)} times too large" if factor > 1 else f"{number(1 / factor)} times too small"
    hint = {
        None: "",
        "missing": " Is a term missing?",
        "sign": " The sign is wrong.",
        "factor": f" It is {size}{', with the wrong sign' * (component.factor < 0)}.",
        "swapped": f" That is the slope of [{component.partner}]: is the order wrong?",
    }[component.slip]
    return f"{start}off by {number(gap, 2)}{bars}.{hint}"
