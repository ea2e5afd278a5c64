"""What the user asks for: a model's name, a string in RAxML-NG's notation, or a file."""

import math
import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import Flag, auto

from budwood.core.errors import InputError
from budwood.formats.files import FilePath, is_file, naming, read_text
from budwood.formats.model_files import LONGEST_MODEL, read_model_file
from budwood.formats.paml import leading_numbers
from budwood.likelihood.matrices import Matrix, find_matrix, matrix_names
from budwood.likelihood.model import FreeRates, Gamma, Model

MAX_CATEGORIES = 64
SHAPE_RANGE = (0.005, 1e6)  # Below it the categories' rates underflow.

_TERM = re.compile(r"([^{}+]+)((?:\{[^{}]*\})*)")
_PLUS = re.compile(r"\+(?![^{]*\})")  # Not the sign of an exponent.
_COLUMNS = re.compile(r",[^{}=]*=[\d-]+$")  # Ends the line of a bestModel file.
_BRACED = re.compile(r"\{([^{}]*)\}")
_OWN_MATRIX = re.compile(  # A file, then terms.
    r"(?:PROTGTR\{([^{}]+)\}|([^{}]+?))((?:\+[FIGR][A-Z]?\d*[AM]?(?:\{[^{}]*\})*+){0,4})", re.I
)
_NOT_PATH = re.compile(r"^(?:Q|QC|G)\.[a-z_]+|\+ASC_\w*|\{[^}]*\}?|,[^{}=,]*=.*", re.I)
_REFUSED = {
    "mixture": r"LG4[MX]|C[1-6]0|EX[23]|EHO|UL[23]|EX_EHO|CF4|MIX",
    "non-reversible": r"NQ\.[a-z]+|UNREST|NONREV|(?:RY|WS|MK)?\d{1,2}\.\d{1,2}[a-c]?",
    "codon or morphological": r"GY|MG|KOSI07|SCHN05|BIN|JC2|GTR2|MK|ORDERED|MULTI\d+_(?:MK|GTR)",
}
_KINDS = {
    "F": re.compile(r"F[CEOUQ]?"),
    "I": re.compile(r"I[COU]?"),
    "G": re.compile(r"G(\d{0,9})([AM]?)"),
    "R": re.compile(r"R(\d{0,9})"),
    "B": re.compile(r"B[OU]?"),
}


class Part(Flag):
    """The parts of a model that data can decide."""

    NONE = 0
    EXCHANGE = auto()
    FREQUENCIES = auto()
    INVARIANT = auto()
    VARIATION = auto()
    LENGTHS = auto()


@dataclass(frozen=True)
class ModelSpec:
    """What the user asked for. `model` holds starting values for what is free or counted."""

    model: Model
    free: Part = Part.NONE  # Fitted by maximum likelihood.
    counted: Part = Part.NONE  # Counted in the alignment.
    notes: tuple[str, ...] = field(default=(), compare=False)  # For the user, on how it was read.

    def __str__(self) -> str:
        """Return text that differs whenever the result of a fit could."""
        return f"{self.model} free={self.free.name} counted={self.counted.name}"


def resolve_model(value: FilePath) -> ModelSpec:
    """Read a file if there is one by that name, and otherwise take the value as a string."""
    if isinstance(value, str) and not is_file(value):
        if (spelled := _spell_out_files(value)) != value:
            spec, typed = parse_model(spelled), _BRACED.findall(value)
            is_named = all(map(is_file, typed))  # Values from a file belong to no tree.
            return replace(spec, free=spec.free | Part.LENGTHS) if is_named else spec
        if not _looks_like_path(value):
            return parse_model(value)
    found = read_model_file(value)
    with naming(value):
        spec = parse_model(found.text)
    free = spec.free & ~Part.LENGTHS if found.fitted else spec.free
    return replace(spec, free=free | Part.LENGTHS if found.is_matrix else free, notes=found.notes)


def _spell_out_files(text: str) -> str:
    """Put values for IQ-TREE's `my.dat+G`, and RAxML-NG's `PROTGTR{my.dat}` and `+FU{my.txt}`."""
    own = _OWN_MATRIX.fullmatch(text)
    if own and is_file(name := own[1] or own[2]) and not find_matrix(name):
        found = read_model_file(name)
        if not found.is_matrix:
            raise InputError(f"{name}: terms may follow only a matrix in PAML's layout")
        has_frequencies = "+F" in own[3].upper()
        text = (found.text.partition("+FU")[0] if has_frequencies else found.text) + own[3]

    def values(braced: re.Match[str]) -> str:
        if not is_file(braced[1]) or leading_numbers(braced[1]):
            return braced[0]
        return "{" + "/".join(leading_numbers(read_text(braced[1]))) + "}"

    return _BRACED.sub(values, text)


def _looks_like_path(text: str) -> bool:
    """Outside braces, only a few names of models hold the punctuation of paths."""
    return not _refused_kind(text.partition("+")[0]) and bool(
        re.search(r"[./\\_~]", _NOT_PATH.sub("", text))
    )


def _refused_kind(name: str) -> str | None:
    return next((kind for kind, names in _REFUSED.items() if re.fullmatch(names, name, re.I)), None)


def parse_model(text: str) -> ModelSpec:
    """Parse a name such as `GTR+G`, or a string with values in braces.

    A tree's lengths belong with the values that they were fitted under, so they are free only
    if the string has none.
    """
    if len(text) > LONGEST_MODEL:
        raise InputError(f"the model {text[:30]!r}... is longer than {LONGEST_MODEL:,} characters")
    terms = _PLUS.split(_COLUMNS.sub("", "".join(text.split())))
    first, *others = (_split_term(term, text) for term in terms)
    spec = _matrix_spec(_known_matrix(first[0]), first[1])
    seen = set()
    for name, lists in others:
        kind = name[0].upper()
        match = _KINDS[kind].fullmatch(name.upper()) if kind in _KINDS else None
        if match is None:
            raise InputError(
                f"the model term +{name} is not supported; the terms are +F, +I, +G, +R and +B"
            )
        slot = "+G or +R" if kind in "GR" else f"+{kind}"
        if slot in seen:
            raise InputError(f"the model {text!r} has more than one {slot} term")
        seen.add(slot)
        spec = _ADD_TERM[kind](spec, match, lists)
    return spec if "{" in text else replace(spec, free=spec.free | Part.LENGTHS)


_Lists = list[tuple[float, ...]]


def _split_term(term: str, text: str) -> tuple[str, _Lists]:
    match = _TERM.fullmatch(term)
    if match is None:
        raise InputError(f"cannot read the model {text!r}; write it like GTR+G or LG+G4{{0.8}}")
    lists = re.findall(r"\{(.*?)\}", match[2])
    return match[1], [tuple(_number(word, term) for word in re.split("[/,]", it)) for it in lists]


def _number(word: str, term: str) -> float:
    try:
        if 0 <= float(word) < math.inf:
            return float(word)
    except ValueError:
        pass
    raise InputError(f"{word!r} in the model term {term} is not a number of 0 or more")


def _values(term: str, lists: _Lists, count: int) -> tuple[float, ...]:
    """Return a term's one list of values, which must have `count` of them."""
    found = sum(map(len, lists))
    if len(lists) > 1 or found != count:
        raise InputError(f"the model term {term} takes {count} value(s) in braces, not {found}")
    return lists[0] if lists else ()


def _shares(term: str, lists: _Lists, count: int) -> tuple[float, ...]:
    values = _values(term, lists, count)
    if not any(values):
        raise InputError(f"the values of the model term {term} are all 0")
    return values


def _known_matrix(name: str) -> Matrix:
    matrix = find_matrix(name)
    if matrix is None:
        if kind := _refused_kind(name):
            raise InputError(f"{name!r} is a {kind} model, and those are not supported")
        names = {known.upper(): known for known in matrix_names()}
        close = [names[key] for key in get_close_matches(name.upper(), names)]
        raise InputError(
            f"{name!r} is neither a supported model nor a file; "
            + (f"the nearest are {', '.join(close)}" if close else "try GTR+G or LG+G")
        )
    return matrix


def _matrix_spec(matrix: Matrix, lists: _Lists) -> ModelSpec:
    free = Part.FREQUENCIES if matrix.frequencies is None else Part.NONE
    if lists:
        return ModelSpec(
            Model(matrix.name, _shares(matrix.name, lists, matrix.parameter_count)), free
        )
    return ModelSpec(Model(matrix.name), free | Part.EXCHANGE if matrix.parameter_count else free)


def _add_frequencies(spec: ModelSpec, match: re.Match[str], lists: _Lists) -> ModelSpec:
    term, size = f"+{match[0]}", spec.model.alphabet.size
    spec = replace(spec, free=spec.free & ~Part.FREQUENCIES)
    if term == "+FU" or (term == "+F" and lists):
        return replace(spec, model=replace(spec.model, composition=_shares(term, lists, size)))
    _values(term, lists, 0)
    if term in ("+FE", "+FQ"):
        return replace(spec, model=replace(spec.model, composition=(1 / size,) * size))
    if term == "+FO":
        return replace(spec, free=spec.free | Part.FREQUENCIES)
    return replace(spec, counted=spec.counted | Part.FREQUENCIES)


def _add_invariant(spec: ModelSpec, match: re.Match[str], lists: _Lists) -> ModelSpec:
    term = f"+{match[0]}"
    if term == "+IU" or (term == "+I" and lists):
        (share,) = _values(term, lists, 1)
        if share >= 1:
            raise InputError(f"the model's share of invariant columns, {share}, is not below 1")
        return replace(spec, model=replace(spec.model, invariant=share))
    _values(term, lists, 0)
    if term == "+IC":
        return replace(spec, counted=spec.counted | Part.INVARIANT)
    return replace(spec, free=spec.free | Part.INVARIANT)


def _category_count(match: re.Match[str]) -> int:
    count = int(match[1] or 4)
    if not 1 <= count <= MAX_CATEGORIES:
        raise InputError(f"the model term +{match[0]} needs 1 to {MAX_CATEGORIES} categories")
    return count


def _add_gamma(spec: ModelSpec, match: re.Match[str], lists: _Lists) -> ModelSpec:
    gamma = Gamma(_category_count(match), median=match[2] == "A")
    if not lists:
        return replace(
            spec, model=replace(spec.model, variation=gamma), free=spec.free | Part.VARIATION
        )
    (shape,) = _values(f"+{match[0]}", lists, 1)
    low, high = SHAPE_RANGE
    if not low <= shape <= high:
        raise InputError(f"the model's gamma shape, {shape}, is not between {low} and {high:,.0f}")
    return replace(spec, model=replace(spec.model, variation=replace(gamma, shape=shape)))


def _add_free_rates(spec: ModelSpec, match: re.Match[str], lists: _Lists) -> ModelSpec:
    term, count = f"+{match[0]}", _category_count(match)
    equal = (1 / count,) * count
    if not lists:
        start = FreeRates(tuple(Gamma(count).categories()[0].tolist()), equal)
        return replace(
            spec, model=replace(spec.model, variation=start), free=spec.free | Part.VARIATION
        )
    rates = _shares(term, lists[:1], count)
    weights = _shares(term, lists[1:] or [equal], count)
    if not any(rate * weight for rate, weight in zip(rates, weights, strict=True)):
        raise InputError(f"the mean rate of the model term {term} is 0")
    return replace(spec, model=replace(spec.model, variation=FreeRates(rates, weights)))


def _add_scale(spec: ModelSpec, match: re.Match[str], lists: _Lists) -> ModelSpec:
    if not lists and match[0] != "BU":  # A fitted factor adds nothing to fitted lengths.
        return spec
    return replace(spec, model=replace(spec.model, scale=_shares(f"+{match[0]}", lists, 1)[0]))


_ADD_TERM = {
    "F": _add_frequencies,
    "I": _add_invariant,
    "G": _add_gamma,
    "R": _add_free_rates,
    "B": _add_scale,
}
