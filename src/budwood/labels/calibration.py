"""Learn how far labels can be trusted, from the reference alone.

Tips and whole taxa are hidden in turn, the rest is indexed afresh, and reads simulated from the
hidden tips (and from some that remain) are aligned, placed and compared with their true lineage.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import UNKNOWN
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, RANKS
from budwood.core.tree import Tree
from budwood.core.workers import ordered_map
from budwood.ensemble.align import align
from budwood.ensemble.ensemble import build_ensemble
from budwood.labels.calibrated import chances, is_long, trusted_depth
from budwood.labels.evidence import Evidence, gather_evidence
from budwood.labels.landscape import survey
from budwood.labels.regression import NOVEL, RIGHT, TERMS, WRONG, fit_outcomes
from budwood.labels.trials import PRESENT, hide, long_from, simulate_reads
from budwood.likelihood.partitions import AnyModel
from budwood.placement.nearest import find_nearest_tips
from budwood.placement.place import place
from budwood.placement.sites import AlignedReads
from budwood.placement.tables import build_placer

CALIBRATION_VERSION = 1  # Raise it when the features change, and stored terms mean something else.
TERMS_SHAPE = (2, len(RANKS), 2, TERMS)
_PARTS = 8  # One part of the tips is hidden in a round.
_CELLS = 290_000_000  # Tips times columns times states, summed over the rounds.
_ONE_ROUND_FROM = 80_000  # Tips; one part of so many is sample enough.
_READS = 48_000
_READS_FOR_EACH_TIP = 30
_LONG_SHARE = 0.12
_SHARE_OF_STATE = np.array([0.12, 0.83, 0.05])  # Of the reads, by the state of their tip.
_WORTH_OF_A_TIP = 12  # Reads from one tip count as at most this many observations.
_BATCH = 1000


class Accuracy(NamedTuple):
    """Counts of reads from hidden tips under the default rule, each by (short or long, rank)."""

    known: NDArray[np.int64]  # Reads whose taxon was still in the reference.
    right: NDArray[np.int64]
    wrong: NDArray[np.int64]
    novel: NDArray[np.int64]  # Reads whose taxon was not.
    novel_wrong: NDArray[np.int64]


class Calibration(NamedTuple):
    terms: NDArray[np.float32]  # Of a Labeller.
    accuracy: Accuracy


class _Trials(NamedTuple):
    tip: NDArray[np.int64]
    state: NDArray[np.int64]
    long: NDArray[np.bool_]
    outcome: NDArray[np.int64]  # (read, rank); -1 where there is no truth or no label.
    truth: NDArray[np.int32]  # (read, rank)
    novel: NDArray[np.bool_]  # (read, rank)
    lineage: NDArray[np.int32]
    features: NDArray[np.float32]


def calibrate(
    tree: Tree,
    alignment: NDArray[np.uint8],
    model: AnyModel,
    taxa: NDArray[np.int32],
    subset_size: int | None,
    seed: int,
    threads: int,
    effort: float = 1.0,
) -> Calibration:
    """`effort`, up to 1, scales the number of rounds and of reads."""
    rng = np.random.default_rng(seed)
    tips = len(taxa)
    affordable = int(effort * _CELLS) // (alignment.size * model.alphabet.size)
    rounds = min(max(affordable, 2 if tips < _ONE_ROUND_FROM else 1), _PARTS, tips)
    reads = min(int(effort * _READS), _READS_FOR_EACH_TIP * max(tips, 20)) // rounds
    part = rng.permutation(tips) % _PARTS
    has_residues, found = alignment.min(axis=1) < UNKNOWN, []
    for turn in range(rounds):
        state = hide(taxa, part == turn, rng, a_domain=turn == 0)
        if np.count_nonzero(has_residues[state == PRESENT]) < 2:
            state[:] = PRESENT
        found += _try(tree, alignment, model, taxa, state, reads, subset_size, rng, threads)
    trials = _Trials(*map(np.concatenate, zip(*found, strict=True)))
    ranks = range(taxa.shape[1])
    terms = np.array([[_fit(trials, long, rank) for rank in ranks] for long in (False, True)])
    return Calibration(terms, _score(trials, terms, long_from(model.alphabet)))


def _try(
    tree: Tree,
    alignment: NDArray[np.uint8],
    model: AnyModel,
    taxa: NDArray[np.int32],
    state: NDArray[np.int64],
    count: int,
    subset_size: int | None,
    rng: np.random.Generator,
    threads: int,
) -> list[_Trials]:
    alphabet, kept = model.alphabet, state == PRESENT
    chance = (_SHARE_OF_STATE / np.bincount(state, minlength=3).clip(1))[state]
    tips = np.sort(rng.choice(len(state), count, p=chance / chance.sum()))

    tree, rest = tree.keep_tips(kept)[0], alignment[kept]
    placer = build_placer(tree, rest, model, threads)
    ensemble = build_ensemble(tree, rest, alphabet, subset_size=subset_size, threads=threads)
    landscape = survey(tree, rest, model, taxa[kept], find_nearest_tips(tree), placer)
    novel = ~np.isin(taxa, taxa[kept])

    def run(task: tuple[NDArray[np.int64], np.random.Generator]) -> _Trials:
        sources, own_rng = task
        sequences = Batch.from_rows(alignment[sources]).without_gaps()
        batch = simulate_reads(sequences, alphabet, _LONG_SHARE, own_rng)
        alignments = align(ensemble, batch)
        aligned = AlignedReads(batch.data, batch.offsets, alignments.columns, alignments.strand)
        sites = aligned.sites()
        usable = np.flatnonzero(alignments.homologous & (sites.lengths > 0))
        sites, tip = sites.take(usable), sources[usable]
        evidence = gather_evidence(
            landscape, placer, place(placer, sites), sites, [aligned.take(usable)]
        )
        outcome = np.select(
            [
                (taxa[tip] == NO_TAXON) | (evidence.lineage == NO_TAXON),
                evidence.lineage == taxa[tip],
                novel[tip],
            ],
            [-1, RIGHT, NOVEL],
            WRONG,
        )
        long = is_long(evidence, long_from(alphabet))
        return _Trials(tip, state[tip], long, outcome, taxa[tip], novel[tip], *evidence)

    batches = np.array_split(tips, 1 + count // _BATCH)
    return list(ordered_map(run, zip(batches, rng.spawn(len(batches)), strict=True), threads))


def _score(trials: _Trials, terms: NDArray[np.float32], long_from: int) -> Accuracy:
    evidence = Evidence(trials.lineage, trials.features)
    depth = trusted_depth(evidence, *chances(terms, long_from, evidence), None)
    named = np.arange(trials.truth.shape[1]) < depth[:, None]
    judged = (trials.truth != NO_TAXON) & (trials.state != PRESENT)[:, None]
    known, novel = judged & ~trials.novel, judged & trials.novel
    right = named & (trials.lineage == trials.truth)
    groups = known, known & right, known & named & ~right, novel, novel & named
    lengths = ~trials.long, trials.long
    return Accuracy(*(np.array([each[rows].sum(axis=0) for rows in lengths]) for each in groups))


def _fit(trials: _Trials, long: bool, rank: int) -> NDArray[np.float32]:
    usable = trials.outcome[:, rank] >= 0
    of_length = usable & (trials.long == long)
    rows = np.flatnonzero(of_length if of_length.any() else usable)
    outcome, present = trials.outcome[rows, rank], trials.state[rows] == PRESENT
    source = 2 * trials.tip[rows] + present
    weight = np.minimum(1, _WORTH_OF_A_TIP / np.bincount(source)[source])
    # Where most taxa have one tip, hiding tips shows little but novelty. Samples are not like
    # that: reads of the tips that remain are weighted up until half of all are known.
    excess = 2 * weight[outcome == NOVEL].sum() - weight.sum()
    if excess > 0 and present.any():
        weight[present] *= 1 + excess / weight[present].sum()
    features = np.hstack([trials.features[rows, rank], trials.features[rows, max(rank - 1, 0)]])
    return fit_outcomes(features, outcome, weight)
