"""The shape of what one call gives: a cost, an array, or named numbers and lists."""

import re
from collections.abc import Iterable, Mapping
from math import isfinite, nan
from typing import NamedTuple, Self

Values = Mapping[str, float | list[float]]  # named outputs
Field = tuple[str, int | None]  # a name, and the length of its list if it is one

COST_NAME, RESIDUALS_NAME = "cost", "residuals"  # outputs that need no formula
_INDEXED = re.compile(r"(.+)\[(\d+)\]")


class Shape(NamedTuple):
    count: int | None = None  # type: ignore[assignment]  # of outputs; None if a call gives the cost itself
    fields: tuple[Field, ...] = ()

    @classmethod
    def of(cls, values: Values) -> Self:
        fields = tuple((name, len(v) if isinstance(v, list) else None) for name, v in values.items())
        return cls(sum(length or 1 for _, length in fields), fields)

    @classmethod
    def named(cls, names: Iterable[str]) -> Self:
        """The inverse of `names`."""
        return cls.of(with_lists(dict.fromkeys(names, nan)))

    @property
    def m(self) -> int:
        return self.count or 1

    @property
    def names(self) -> tuple[str, ...]:
        """One for each output: a list r has r[0], r[1] and so on."""
        return tuple(name for field in self.fields for name in names_in(field))

    def find(self, name: str) -> tuple[Field, int | None] | None:
        """The field that a formula's name means, and the index if it means one entry of a list.

        The name may be spelt as a formula can have it, be in another case, or be the last word of a label,
        as long as only one output fits.
        """
        for fits in (
            lambda label: label == name,
            lambda label: _key(label) == _key(name),
            lambda label: _key(label).lower() == _key(name).lower(),
            lambda label: label.lower().endswith(f" {name.lower()}"),
        ):
            if len(found := [field for field in self.fields if fits(field[0])]) == 1:
                return found[0], None
        if (indexed := _INDEXED.fullmatch(name)) and (whole := self.find(indexed[1])):
            return (whole[0], int(indexed[2])) if int(indexed[2]) < (whole[0][1] or 0) else None
        return None

    def flatten(self, values: Values) -> list[float]:
        """With NaN for a field that is missing or has another length. Other names are left out."""
        outputs: list[float] = []
        for name, length in self.fields:
            value = values.get(name, nan)
            numbers = value if isinstance(value, list) else [value]
            outputs += numbers if len(numbers) == (length or 1) else [nan] * (length or 1)
        return [number if isfinite(number) else nan for number in outputs]

    def unflatten(self, outputs: Iterable[float]) -> Values:
        return with_lists(dict(zip(self.names, outputs, strict=True)))


COST = Shape()


def _key(name: str) -> str:
    """The same for `v(out)` and `v_out`, or `r_1` and `r1`."""
    return re.sub(r"_(?=\d)", "", re.sub(r"\W+", "_", name).strip("_"))


def names_in(field: Field) -> list[str]:
    name, length = field
    return [name] if length is None else [f"{name}[{i}]" for i in range(length)]


def with_lists(values: Values) -> Values:
    """Numbers named r[0], r[1] and so on become the list r."""
    gathered: dict[str, float | list[float]] = {}
    for name, value in values.items():
        if (indexed := _INDEXED.fullmatch(name)) and indexed[1] not in values and not isinstance(value, list):
            earlier = gathered.get(indexed[1], [])
            if isinstance(earlier, list) and len(earlier) == int(indexed[2]):
                earlier.append(value)
                gathered[indexed[1]] = earlier
                continue
        gathered[name] = value
    return gathered
