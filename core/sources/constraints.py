"""Constraints as people type them: `x + y <= 2`, `1 ≤ r < 2`, `a, b >= 0 and a = 2b`."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from core.model.arrays import Array
from core.model.constraints import Constraint
from core.model.errors import FunctionError, InputError, did_you_mean, suffix_hint
from core.model.problem import Problem, default_names
from core.sources.formula.names import has_meaning, identity
from core.sources.formula.outputs import of_outputs
from core.sources.formula.reader import words_in

# A strict inequality is taken to include its boundary, where the minimum lies if it binds.
_RELATIONS = {
    "<=": r"<\s*=|=<|[<≤≦⩽＜]|\\(?:leqslant|leq|le|lt)(?![A-Za-z])",
    ">=": r">\s*=|=>|[>≥≧⩾＞]|\\(?:geqslant|geq|ge|gt)(?![A-Za-z])",
    "=": r"==?|＝",
}
_RELATION = "|".join(_RELATIONS.values())
_NOT_EQUAL = r"!=|~=|<>|≠|\\neq?\b"
_AND = r";|\n|&&?|∧|\band\b"
_OR = r"\|\||∨|\bor\b"
_LABEL = re.compile(r"^\s*(?:s\.\s?t\.|st:|subject\s+to\b|such\s+that\b)\s*:?", re.IGNORECASE)
_INTERVAL = re.compile(r"(.+?)(?:\bin\b|∈|\\in\b)\s*[\[(]([^,]+),([^,]+)[\])]\s*")
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_EXAMPLE = "as in x + y <= 2"


def _split(text: str, pattern: str) -> list[str]:
    """The pieces and the separators between them, where those are outside brackets and quotes."""
    outline, depth = [], 0
    for character in _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text):
        depth += (character in "([{") - (character in ")]}")
        outline.append("_" if depth > 0 else character)
    cuts = [0, *(end for found in re.finditer(pattern, "".join(outline)) for end in found.span()), len(text)]
    return [text[first:last].strip() for first, last in pairwise(cuts)]


def _unwrapped(text: str) -> str:
    """Without the quotes or brackets round a whole constraint."""
    while (text := text.strip())[:1] + text[-1:] in ("''", '""', "()", "[]", "{}", "$$"):
        if len(_split(text, _RELATION)) > 1 and text[0] != "$":
            break
        text = text[1:-1]
    return text


def comparisons(text: str) -> Iterator[tuple[str, str, str]]:
    """Each left side, relation and right side."""
    for clause in filter(None, _split(_LABEL.sub("", _unwrapped(text)), _AND)[::2]):
        clause = _unwrapped(clause)
        if len(_split(clause, _NOT_EQUAL)) > 1:
            raise InputError(f"'{clause}' rules out only a boundary. Use <=, >= or =, {_EXAMPLE}.")
        if len(_split(clause, _OR)) > 1:
            raise InputError(f"'{clause}' is a choice. Run each case alone, or use min or max.")
        if not re.search(_RELATION, clause) and (interval := _INTERVAL.fullmatch(clause)):
            for subject in _split(interval[1], ",")[::2]:
                yield from [(subject, ">=", interval[2].strip()), (subject, "<=", interval[3].strip())]
        else:
            yield from _listed(clause)


def _listed(clause: str) -> Iterator[tuple[str, str, str]]:
    """Commas part whole constraints, or the subjects of one: `x, y >= 0`."""
    pieces = [_split(piece, _RELATION) for piece in _split(clause.rstrip(", "), ",")[::2]]
    subjects: list[str] = []
    for piece, following in zip(pieces, [*pieces[1:], []], strict=True):
        if len(piece) == 1:
            subjects += piece
            continue
        # 0 <= x, y <= 1 may limit both variables, or one each.
        open_ended = len(piece) == 3 and _is_number(piece[0]) and following and not _is_number(following[0])
        if open_ended and (len(following) == 1 or (len(following) == 3 and _is_number(following[2]))):
            raise InputError(f"'{clause}' can be read in two ways. Put ; between whole constraints.")
        if subjects and (len(piece) > 3 or any(map(_is_number, subjects))):
            break
        for left, sign, right in zip(piece[::2], piece[1::2], piece[2::2], strict=False):
            relation = next(name for name, forms in _RELATIONS.items() if re.fullmatch(forms, sign))
            if not (left and right):
                raise InputError(f"'{clause}' needs a formula on each side of {sign}.")
            yield from ((subject, relation, right) for subject in (*subjects, left))
        subjects = []
    if any(map(_is_number, subjects)) and len(pieces) > 1:
        raise InputError(f"'{clause}' has a stray comma. Write numbers as in 1000 and 1.5.")
    if subjects:
        raise InputError(f"'{subjects[0]}' needs <=, >= or =, {_EXAMPLE}.")


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+−]?[\d.]+(?:[eE][-+]?\d+)?", text) is not None


def _smooth(left: str, relation: str, right: str) -> Iterator[tuple[str, str, str]]:
    """max(a, b) <= c is a <= c and b <= c, which have no kink. So it is for min, and for a list."""
    sides = [left, right]
    for i, name in enumerate({"<=": ("max", "min"), ">=": ("min", "max")}.get(relation, ())):
        call = re.fullmatch(rf"(?:np\.)?{name}\s*\((.+)\)", sides[i])
        if call and len(_split(sides[i][: call.start(1)] + call[1], r"[^\w\s.]")) == 1:
            for part in _split(call[1], ",")[::2]:
                yield from _smooth(*((left, relation, part) if i else (part, relation, right)))
            return
    yield left, relation, right


def read_constraints(text: str, problem: Problem) -> list[Constraint]:
    found = [each for comparison in comparisons(text) for each in _smooth(*comparison)]
    if not found:
        raise InputError(f"'{text}' needs <=, >= or =, {_EXAMPLE}.")
    return [_constraint(*each, problem) for each in found]


def names_in(formulas: Iterable[str], names: Iterable[str]) -> set[str]:
    """Those of the names that the formulas use, in any spelling."""
    used = {identity(word) for formula in formulas for word in words_in(formula)}
    return {name for name in names if identity(name) in used}


def _aliases(problem: Problem) -> dict[str, int]:
    """A function of a vector may have its variables called x[0] or x1, whatever their number."""
    black_box = problem.black_box
    if problem.names != default_names(problem.n) or problem.is_formula or problem.fit:
        return {}
    if black_box and black_box.is_program:
        return {}
    return {name: i for i in range(problem.n) for name in (f"x[{i}]", f"x{i + 1}")}


def _constraint(left: str, relation: str, right: str, problem: Problem) -> Constraint:
    text, aliases = f"{left} {relation} {right}", _aliases(problem)
    if not problem.black_box:
        known = {*aliases, *map(identity, (*problem.names, *problem.constants))}
        for name in sorted(words_in(left) | words_in(right)):
            if identity(name) not in known and not has_meaning(name) and name.isidentifier():
                hint = did_you_mean(name, problem.names) or f" It has {', '.join(problem.names[:12])}."
                if re.search(rf"\d{name}\b", text) and suffix_hint(name):
                    hint += suffix_hint(name)
                elif problem.is_formula:
                    hint += (
                        f" To add one, begin the formula with f({', '.join(problem.names[:12])}, {name}) =."
                    )
                raise InputError(f"in '{text}', the function has no variable '{name}'.{hint}")
    sides = [of_outputs(side, problem, aliases) for side in (left, right)]
    greater, lesser = sides[::-1] if relation == "<=" else sides
    uses_outputs = any(side.outputs for side in sides)
    if not uses_outputs and not any(side.variables for side in sides):
        raise InputError(f"'{text}' has no variable.")

    def slack(points: Array, outputs: Array) -> Array:
        more, less = greater.entries(points, outputs), lesser.entries(points, outputs)
        if more.ndim == less.ndim and more.shape != less.shape:
            raise FunctionError(f"'{text}' compares lists of {len(more)} and {len(less)} numbers.")
        return more - less

    return Constraint(text, slack, relation == "=", uses_outputs, all(side.is_linear for side in sides))
