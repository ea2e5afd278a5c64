"""Score an alignment against a reference alignment of the same sequences."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError, some
from budwood.core.memory import PROCESS_BYTES, Memory, memory_budget, require_memory
from budwood.core.sequences import Batch
from budwood.formats.files import FilePath
from budwood.jobs.outputs import check_files, format_table, protect_inputs, write_files
from budwood.jobs.sequences import Sequences, SequenceSource, load_sequences
from budwood.jobs.sources import is_path
from budwood.jobs.tree.budget import check_sizes
from budwood.jobs.tree.inputs import check_same_names
from budwood.msa.compare import Agreement, compare

_SHARES = ("missed", "false", "error", "identical")
_RESIDUE_BYTES = 30
_SPELLING = bytes(range(256)).upper().replace(b"U", b"T")


@dataclass(frozen=True)
class CompareAlignmentsResult(Agreement):
    sequences: int

    @property
    def table(self) -> str:
        cells = {name: f"{getattr(self, name):.6f}" for name in _SHARES} | asdict(self)
        return format_table(list(cells), [list(cells.values())])


def compare_alignments(
    reference: SequenceSource,
    test: SequenceSource,
    output: FilePath | None = None,
    *,
    upper_only: bool = False,
    shared_rows: bool = False,
    memory: Memory = None,
    force: bool = False,
) -> CompareAlignmentsResult:
    """Count the pairs of residues that `test` misses or adds, and the columns that it has whole.

    Both are files or aligned records. With `upper_only`, residues that the reference has in lower
    case are not scored. With `shared_rows`, rows that only one alignment has are left out.
    """
    check_files(output, force=force)
    protect_inputs([output], filter(is_path, (reference, test)))
    budget = memory_budget(memory)
    check_sizes(budget, reference, test)
    ours, theirs = load_sequences(reference, "the reference"), load_sequences(test, "the test")
    if not shared_rows:
        advice = " (--shared-rows leaves these out)"
        check_same_names(ours.source, ours.names, theirs.source, theirs.names, advice)
    shared = {*ours.names} & {*theirs.names}
    if not shared:
        raise InputError(f"{ours.source} and {theirs.source} share no name")
    ours, theirs = (
        it.take([row for row in it.by_name if it.names[row] in shared]) for it in (ours, theirs)
    )
    letters = sum(len(row) for row in ours.rows + theirs.rows)
    residues = sum(len(row) - row.count(b"-") for row in ours.rows)
    need = PROCESS_BYTES + 2 * letters + _RESIDUE_BYTES * residues
    require_memory(need, budget, f"comparing alignments of {residues:,} residues")
    msas, ours = (ours.msa(), theirs.msa()), ours.ungapped()
    _check_residues(ours, theirs.ungapped())
    scored = Batch.join(ours.rows).data < ord("a") if upper_only else None
    if scored is not None and not scored.any():
        raise InputError(f"{ours.source} has no residue in upper case; leave out --upper-only")
    result = CompareAlignmentsResult(**asdict(compare(*msas, scored)), sequences=len(shared))
    write_files({output: [result.table]})
    return result


def _check_residues(ours: Sequences, theirs: Sequences) -> None:
    """Case is free, and U may stand for T."""
    if (odd := _differing(ours, theirs)).any():
        turned = (odd & ~_differing(ours, theirs.turned(odd))).any()
        raise InputError(
            f"{ours.source} and {theirs.source} have different residues in {some(ours.named(odd))}"
            + ("; some are on opposite strands" if turned else "")
        )


def _differing(ours: Sequences, theirs: Sequences) -> NDArray[np.bool_]:
    pairs = zip(ours.rows, theirs.rows, strict=True)
    return np.array([a.translate(_SPELLING) != b.translate(_SPELLING) for a, b in pairs])
