"""What each name in a formula is: a function, a constant or a variable.

Any word can be a variable, so a slip would quietly become one. This module refuses the names that
are more likely slips: `xy` for x·y, `x2` for x², `sinx`, `sqr(x)`, `rosenbrok`.
"""

import re
import unicodedata
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import cache
from itertools import pairwise

from lark import Token

from core.model.errors import InputError, did_you_mean
from core.model.problem import MAX_VARIABLES
from core.sources.formula.operations import SPELLINGS
from core.sources.formula.tokens import MAX_NAME, Unreadable, end_of, start_of, token

Given = Callable[[str], bool]  # whether a name is certainly meant: declared, set, or a column of data

_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
}
_GREEK |= {letter.upper(): word.title() for letter, word in _GREEK.items()}
_GREEK_WORDS = {*_GREEK.values(), "varepsilon", "varphi", "vartheta"}
_SPELL_OUT = str.maketrans(_GREEK)
# Words that are part of a sentence or a program, and would otherwise be multiplied in.
_RESERVED = re.compile(
    "inf|nan|infinity|if|else|for|where|and|or|plus|minus|squared|cubed|m(ax|in)imi[sz]e", re.IGNORECASE
)
_LONGEST_PRODUCT = 20  # characters; splitting a name takes their square in time
_LOGARITHM = re.compile(r"log_?([0-9]+)")


def identity(name: str) -> str:
    """The same for all spellings of one variable: θ₁, theta_1 and theta1."""
    return re.sub(r"_(?=[0-9])", "", unicodedata.normalize("NFKC", name).translate(_SPELL_OUT))


def _stem(name: str) -> str:
    return re.split(r"[0-9_\[]", name)[0]


def is_symbol(name: str) -> bool:
    """Whether a name is a Greek letter, spelt out or not, with any subscript."""
    return _stem(identity(name)) in _GREEK_WORDS


def _join_matlab_indices(tokens: list[Token], given: Given) -> list[Token]:
    """Read x(1) as x1."""
    joined: list[Token] = []
    indexed: dict[str, Token] = {}
    for item in tokens:
        joined.append(item)
        if item.value != ")" or len(joined) < 4:
            continue
        name, opening, index = joined[-4:-1]
        if name.type != "NAME" or opening.value != "(" or end_of(name) != start_of(opening):
            continue
        if index.value.isdecimal() and not _function(name.value) and _could_multiply(name.value, given):
            joined[-4:] = [token("NAME", name.value + index.value, start_of(name), end_of(item))]
            indexed[name.value] = name
    for item in joined:
        if item.type == "NAME" and item.value in indexed:
            remedy = f"Write {item.value}1 for a variable, or {item.value}*(…) for a product."
            raise Unreadable(f"Ambiguous '{item.value}(…)'", start_of(indexed[item.value]), remedy)
    return joined


def _function(name: str) -> str | None:
    name = identity(name).lower()
    return SPELLINGS.get(name) or (name if _LOGARITHM.fullmatch(name) else None)


def is_function(name: str) -> bool:
    return _function(name) is not None


def has_meaning(name: str) -> bool:
    """Whether it is a function or a constant, unless it is declared to be something else."""
    return is_function(name) or name == "e" or identity(name).lower() == "pi"


def _could_multiply(name: str, given: Given) -> bool:
    """Whether `name(…)` looks like a product rather than a call of a function that is not known."""
    return len(_stem(name)) == 1 or given(name) or (_stem(name) in _GREEK_WORDS - {"gamma", "beta", "zeta"})


def _classify(item: Token, following: Token, given: Given) -> Token:
    name, start, end = item.value, start_of(item), end_of(item)
    if item.type == "QUOTED":
        if not given(name) and "." in name and end - start == len(name):  # typed without quotes
            raise Unreadable(
                "Unexpected '.'", start + name.index("."), f"No column is titled '{name[:MAX_NAME]}'."
            )
        if not given(name):
            remedy = "Quotes are for a column's title."
            raise Unreadable(f"No column is titled '{name[:MAX_NAME]}'", start, remedy)
        return token("VARIABLE", name, start, end)
    if item.type not in ("NAME", "LIBRARY", "COMMAND"):
        return item
    if len(name) > MAX_NAME:
        raise Unreadable(f"Name longer than {MAX_NAME} characters", start)
    meant = item.type != "LIBRARY" and given(name)
    if (function := _function(name)) and (following.value == "(" or not meant):
        return token("FUNCTION", function, start, end)
    if not meant and (name == "e" or identity(name).lower() == "pi"):
        return token("CONSTANT", "e" if name == "e" else "π", start, end)
    if item.type == "LIBRARY" or (item.type == "COMMAND" and not is_symbol(name)):
        raise Unreadable(f"Unknown function '{name}'", start, did_you_mean(name, SPELLINGS))
    if not meant and _RESERVED.fullmatch(name):
        remedy = "A formula holds finite numbers, names and arithmetic."
        raise Unreadable(f"Unexpected '{name}'", start, remedy)
    return token("VARIABLE", name, start, end)


class _Checker:
    """Looks at each variable beside the others in its formula."""

    def __init__(self, tokens: list[Token], given: Given, known: Collection[str]) -> None:
        self.given, self.known = given, list(known)
        pairs = [(a, b) for a, b in pairwise(tokens) if a.type == "VARIABLE"]
        self.used = {identity(item.value) for item, _ in pairs}
        self.uncalled = {identity(item.value) for item, following in pairs if following.value != "("}

    def check(self, item: Token, after: list[Token]) -> None:
        name, start = item.value, start_of(item)
        called = after[0].value == "(" and identity(name) not in self.uncalled
        if after[0].value == "[" and end_of(item) == start_of(after[0]):
            raise Unreadable("Unreadable index", end_of(item), "An index is a whole number, as in x[0].")
        if self.given(name):
            return
        if len(name) > 3 and (near := get_close_matches(name.lower(), self.known, n=1, cutoff=0.8)):
            remedy = f"Did you mean the built-in '{near[0]}'? It stands alone, not in a formula."
            raise Unreadable(f"Unknown function '{name}'", start, remedy)
        if not is_symbol(name) and (pieces := self._pieces(item, after[0])):
            leading = "".join(piece + (" " if piece in SPELLINGS else "*") for piece in pieces[:-1])
            remedy = f"Write {leading}{pieces[-1]} if that is meant, or {'_'.join(pieces)} for one variable."
            raise Unreadable(f"Ambiguous '{name}'", start, remedy)
        if (glued := re.fullmatch(r"([A-Za-z]+)([0-9][A-Za-z0-9]*)", name)) and _function(glued[1]):
            remedy = f"Write {glued[1]}(…) with brackets, or rename the variable."
            raise Unreadable(f"Ambiguous '{name}'", start, remedy)
        one_argument = [following.type for following in after[1:3]] == ["VARIABLE", "CLOSE"]
        if called and (one_argument or name in ("f", "g") or not _could_multiply(name, self.given)):
            remedy = did_you_mean(name, SPELLINGS) or f"If it is a variable, write {name}*(…)."
            raise Unreadable(f"Unknown function '{name}'", start, remedy)
        applied = after[0].type in ("VARIABLE", "NUMBER", "CONSTANT") and len(name) > 2
        if applied and name not in _GREEK_WORDS and (hint := did_you_mean(name, SPELLINGS)):
            raise Unreadable(f"Unknown function '{name}'", start, f"{hint} For a product, put * after it.")
        self._check_lost_power(name, start)

    def _check_lost_power(self, name: str, start: int) -> None:
        """Pasting often turns x² + x into x2 + x, and x² + y² into x2 + y2."""
        if not re.fullmatch(r"[A-Za-z][2-9]", name):
            return
        letter, digit = name[0], name[1]
        beside_itself = letter in self.used and f"{letter}{int(digit) - 1}" not in self.used
        beside_coordinate = letter in "xyz" and len({*"xyz"} & {*map(_stem, self.used)}) > 1
        if beside_itself or (beside_coordinate and self.used.isdisjoint(("x1", "y1", "z1"))):
            remedy = f"Write {letter}^{digit} for a power, or {letter}_{digit} for a variable."
            raise Unreadable(f"Ambiguous '{name}'", start, remedy)

    def _pieces(self, item: Token, following: Token) -> list[str] | None:
        """The name as a product of things that the formula could mean, if it is one."""
        name = identity(item.value)

        def is_value(piece: str) -> bool:
            coordinate = re.fullmatch(r"[xyz][0-9]*|pi", piece)
            return bool(coordinate) or piece in self.used or self.given(piece)

        @cache
        def split(start: int) -> list[str] | None:
            rest = name[start:]
            is_call = rest in SPELLINGS and following.value == "("
            if start and (is_value(rest) or is_call or (rest == "e" and following.type == "POWER")):
                return [rest]
            for stop in range(len(name) - 1, start, -1):
                piece = name[start:stop]
                if (is_value(piece) or piece in SPELLINGS) and (tail := split(stop)):
                    return [piece, *tail]
            return None

        numbered_letter = len(_stem(name)) == 1 and not re.search(r"[0-9][A-Za-z]", name)
        if "_" in name or numbered_letter or len(name) > _LONGEST_PRODUCT:
            return None
        # A coefficient may appear nowhere else, as in ax² + bx.
        coefficient = re.match(r".[0-9]*", name)
        lead = coefficient.end() if coefficient else 1
        tail = split(lead)
        return split(0) or (tail and [name[:lead], *tail])


def _has_varying_exponent(after: list[Token]) -> bool:
    kinds = [item.type for item in after]
    return kinds[0] == "POWER" and kinds[1] != "NUMBER" and kinds[1:] != ["OPEN", "NUMBER", "CLOSE"]


def _check_euler(tokens: list[Token], used: Collection[str], given: Given) -> None:
    """The E of E^x may be Euler's number, and an e after a, b, c and d may be the fifth coefficient."""
    capitals = [index for index, item in enumerate(tokens) if item.value == "E" and not given("E")]
    if capitals and all(_has_varying_exponent(tokens[index + 1 : index + 5]) for index in capitals):
        remedy = "Write e for Euler's number, or give the variable another name."
        raise Unreadable("Ambiguous 'E'", start_of(tokens[capitals[0]]), remedy)
    for item, following in pairwise(tokens):
        if item.type == "CONSTANT" and item.value == "e" and following.type != "POWER" and "d" in used:
            remedy = "Write exp(1) for Euler's number, or give the variable another name."
            raise Unreadable("Ambiguous 'e' beside 'd'", start_of(item), remedy)


def _check_exponents(tokens: list[Token], used: Collection[str], given: Given) -> None:
    """e-x may be e⁻ˣ pasted, and 3x10^2 may be 300."""
    for index, (item, following) in enumerate(pairwise(tokens)):
        if end_of(item) != start_of(following):
            continue
        kinds = [later.type for later in tokens[index + 2 : index + 4]]
        varies = kinds[:1] == ["VARIABLE"] or kinds == ["NUMBER", "VARIABLE"]
        if (item.type, item.value, following.value) == ("CONSTANT", "e", "-") and varies:
            raise Unreadable("Ambiguous 'e-'", start_of(item), "Write e^(-…), or e - … with spaces.")
        times_ten = item.type == "NUMBER" and following.value == "x10" and kinds[0] == "POWER"
        if times_ten and not given("x10") and not any(f"x{number}" in used for number in range(10)):
            remedy = "Write *10 for a power of ten, or *x10 for a variable."
            raise Unreadable("Ambiguous 'x10'", start_of(following), remedy)


def classify(tokens: list[Token], given: Given, known: Collection[str] = ()) -> list[Token]:
    """The tokens with each name marked FUNCTION, CONSTANT or VARIABLE. `known` are built-in problems."""
    end = token("END", "", 0, 0)
    tokens = _join_matlab_indices(tokens, given)
    marked = [_classify(a, b, given) for a, b in zip(tokens, [*tokens[1:], end], strict=False)] + [end]
    checker = _Checker(marked, given, known)
    if len(checker.used) > MAX_VARIABLES:
        raise InputError(f"The formula has {len(checker.used):,} variables; the limit is {MAX_VARIABLES:,}.")
    checked = set()
    for index, (typed, item) in enumerate(zip(tokens, marked, strict=False)):
        after = marked[index + 1 : index + 4]
        context = (item.value, after[0].type)
        is_new = context not in checked or after[0].type == "OPEN"
        if item.type == "VARIABLE" and typed.type != "QUOTED" and is_new:
            checker.check(item, after)
            checked.add(context)
    _check_euler(marked, checker.used, given)
    _check_exponents(marked, checker.used, given)
    return marked[:-1]
