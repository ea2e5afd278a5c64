"""What the user asks for as a reference's model, which alone may be partitioned."""

import re
from dataclasses import dataclass, replace

from budwood.core.errors import InputError
from budwood.formats.files import FilePath, naming, read_text
from budwood.formats.nexus import NEXUS_HEADER
from budwood.formats.partitions import Entry, format_partition, parse_partitions
from budwood.likelihood.matrices import find_matrix
from budwood.likelihood.spec import ModelSpec, Part, parse_model, resolve_model

_BY_DATA_TYPE = ("", "DNA", "DNAX", "AA", "PROT")  # These leave the matrix open.


@dataclass(frozen=True)
class PartitionSpec:
    entries: tuple[Entry, ...]
    specs: tuple[ModelSpec | None, ...]  # None for the alphabet's default.
    frees_lengths: bool = False  # Even if it has values.

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"Partitions, on shared branch lengths: {len(self.entries)}",)

    def __str__(self) -> str:
        """Return text that differs whenever the result of a fit could."""
        return f"{self.frees_lengths} " + "\n".join(
            format_partition(entry.name, f"{spec} {entry.tree_length}", entry.spans)
            for entry, spec in zip(self.entries, self.specs, strict=True)
        )


AnySpec = ModelSpec | PartitionSpec


def resolve_reference_model(value: FilePath) -> AnySpec:
    try:
        return resolve_model(value)
    except InputError as refusal:
        try:
            text = read_text(value)
        except InputError:
            raise refusal from None
        with naming(value):
            entries = parse_partitions(text)
            if entries:
                return _specify(entries, bool(NEXUS_HEADER.match(text)))
        raise


def unpartitioned(spec: AnySpec | None) -> ModelSpec | None:
    """For work that takes one model: the default stands in for partitions."""
    return None if isinstance(spec, PartitionSpec) else spec


def with_free_lengths(spec: AnySpec) -> AnySpec:
    if isinstance(spec, PartitionSpec):
        return replace(spec, frees_lengths=True)
    return replace(spec, free=spec.free | Part.LENGTHS)


def _specify(entries: list[Entry], is_nexus: bool) -> PartitionSpec:
    # RAxML 8 names only matrices here, and takes its gamma rates from the command line.
    only_matrices = not is_nexus and not any(re.search("[+{]", each.model) for each in entries)
    specs: list[ModelSpec | None] = []
    for entry in entries:
        with naming(f"partition {entry.name!r}"):
            if entry.model.upper() in _BY_DATA_TYPE:
                specs.append(None)
            elif only_matrices:
                specs.append(parse_model(_from_raxml(entry.model)))
            else:
                specs.append(_from_iqtree(entry.model) if is_nexus else parse_model(entry.model))
    return PartitionSpec(tuple(entries), tuple(specs))


def _from_raxml(name: str) -> str:
    """A last F asks for counted frequencies, and X for fitted ones."""
    term = {"F": "+F", "X": "+FO"}.get(name[-1].upper())
    if term and not find_matrix(name) and find_matrix(name[:-1]):
        return f"{name[:-1]}{term}+G"
    return f"{name}+G"


def _from_iqtree(text: str) -> ModelSpec:
    """IQ-TREE leaves out the rate of G-T, which is 1, and lists each weight before its rate."""

    def free_rates(term: re.Match[str]) -> str:
        values = term[2].split(",")
        return f"{term[1]}{{{'/'.join(values[1::2])}}}{{{'/'.join(values[::2])}}}"

    def exchange(term: re.Match[str]) -> str:
        matrix, values = find_matrix(term[1]), term[2].split(",")
        if matrix and matrix.groups is not None and len(values) == matrix.parameter_count - 1:
            values.insert(matrix.groups[-1], "1")
        return f"{term[1]}{{{'/'.join(values)}}}"

    text = re.sub(r"^(TIM[23])(?=[+{]|$)", r"\1uf", text).replace("+FO{", "+FU{")
    text = re.sub(r"(\+R\d*)\{([^{}]*)\}(?!\{)", free_rates, text)
    return parse_model(re.sub(r"^([\w.]+)\{([^{}]*)\}", exchange, text))
