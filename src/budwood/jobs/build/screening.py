"""Find the sequences of a marker that are empty, unrelated, or reversed in a given alignment."""

import logging
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, UNKNOWN
from budwood.core.errors import InputError
from budwood.core.sequences import Batch, scatter
from budwood.core.workers import ordered_map
from budwood.families.outliers import find_outliers
from budwood.jobs.build.checks import Finding
from budwood.jobs.build.inputs import Gene
from budwood.likelihood.patterns import row_blocks
from budwood.msa.strands import find_reversed

_COMPARED = 200  # Sequences whose strands are compared with one another.
_SAMPLE = 2000  # Rows that stand for a large alignment's ordinary ones.
# An aligner cannot make a stranger agree with the consensus this well, over this many residues.
_ORDINARY_IDENTITY, _ORDINARY_RESIDUES = {4: 0.62, 20: 0.35}, 100
log = logging.getLogger(__name__)


class Screened(NamedTuple):
    rows: NDArray[np.int64]  # Those to keep: the aligned first, and by name.
    findings: list[Finding]


def screen(gene: Gene, drop_outliers: bool, seed: int, threads: int) -> Screened:
    """Sort the sequences too, so that their order cannot matter."""
    names = gene.names
    rows = np.array(sorted(range(len(names)), key=lambda at: (at >= gene.aligned, names[at])))
    empty = ~gene.has_letters[rows]
    findings = [
        Finding(gene.name, names[row], "empty", "dropped", detail="no known letter")
        for row in rows[empty]
    ]
    rows = rows[~empty]
    judged = _worth_judging(gene, rows, seed)
    verdict = find_outliers(gene.ungapped(rows[judged]), gene.alphabet, seed=seed, threads=threads)
    if verdict.undecided and drop_outliers:
        log.warning("%s: no outlier was dropped: %s", gene.source, verdict.undecided)
    action: Literal["dropped", "kept"] = "dropped" if drop_outliers else "kept"
    findings += [
        Finding(gene.name, names[row], "unrelated", action, detail=verdict.reasons[at])
        for at, row in enumerate(rows[judged].tolist())
        if verdict.outlier[at]
    ]
    kept = ~scatter(verdict.outlier & drop_outliers, judged, False)
    if np.count_nonzero(kept) < 2:
        raise InputError(f"{gene.source}: fewer than two sequences are left")
    if gene.alphabet is DNA and rows[kept].max() < gene.aligned:
        compared = rows[kept & judged]
        opposed = compared[_opposed(gene.ungapped(compared), seed, threads)]
        findings += [Finding(gene.name, names[row], "reversed", "kept") for row in opposed]
    return Screened(rows[kept], findings)


def _worth_judging(gene: Gene, rows: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Of a large alignment, take the rows unlike its consensus, and others to outvote them."""
    if gene.aligned < len(gene.names) or len(rows) <= _SAMPLE:
        return np.ones(len(rows), np.bool_)
    rng, size = np.random.default_rng(seed), gene.alphabet.size
    sample = gene.alignment[rng.choice(rows, _SAMPLE, replace=False)]
    consensus = np.argmax([(sample == state).sum(0) for state in range(size)], 0).astype(np.uint8)
    same, known = np.hstack(
        [
            [(block == consensus).sum(1, np.uint32), (block < UNKNOWN).sum(1, np.uint32)]
            for block in row_blocks(gene.alignment)
        ]
    )[:, rows]
    judged = same < _ORDINARY_IDENTITY[size] * np.maximum(known, _ORDINARY_RESIDUES)
    ordinary = rng.permutation(np.flatnonzero(~judged))
    judged[ordinary[: max(_SAMPLE, 3 * np.count_nonzero(judged))]] = True
    return judged


def _opposed(sequences: Batch, seed: int, threads: int) -> NDArray[np.bool_]:
    """Find the minority strand within random groups, in time that grows with their number."""
    order = np.random.default_rng(seed).permutation(len(sequences))
    found = ordered_map(
        lambda rows: find_reversed(sequences.take(rows), np.ones(len(rows), np.int64)),
        np.array_split(order, 1 + len(order) // _COMPARED),
        threads,
    )
    return np.concatenate(list(found))[np.argsort(order)]
