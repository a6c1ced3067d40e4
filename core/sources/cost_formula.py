"""The cost of a black box, as a formula of its variables and named outputs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from core.evaluation.outputs import OutputReader


class CostFormula(NamedTuple):
    text: str
    constants: Mapping[str, float] = {}

    def reader(self, names: Sequence[str]) -> OutputReader:
        from core.sources.formula.outputs import costed_reader  # its parser is slow to import

        return costed_reader(self.text, names, self.constants)

    def shown(self, source: str) -> str:
        return f"{' '.join(self.text.split())} from {source}"
