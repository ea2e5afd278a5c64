"""Align any sequences: co-estimate a backbone, then add the rest through its ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, UNKNOWN, Alphabet
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.core.tree import Tree, row_names, rows_of
from budwood.core.workers import Workers
from budwood.inference.parsimony_search import starting_tree
from budwood.likelihood.model import Model
from budwood.msa.alignment import Msa, informative_columns, masked_rows
from budwood.msa.backbone import (
    LARGEST,
    Rows,
    default_backbone_size,
    diverse_sample,
    first_copies,
    full_length_range,
    is_another_gene,
    source_of_reads,
)
from budwood.msa.fragments import Draft, add_rows
from budwood.msa.insertions import open_insertions
from budwood.msa.means import Means, Stage, silent
from budwood.msa.pasta import Round, Settings, co_estimate, estimate_tree
from budwood.msa.strands import find_reversed, turn
from budwood.msa.whole_tree import Masked, add_tips, renumbered

_DEFAULTS = Settings()
MOST_SEARCHED = {"ml": 20_000, "bme": 3_000}
MOST_PER_WHOLE = 4  # Tips of a searched tree, for each one that is no fragment.


class Role(IntEnum):
    BACKBONE = 0
    ADDED = 1  # Of full length.
    FRAGMENT = 2
    LONG = 3
    EMPTY = 4  # With no known letter.


@dataclass(frozen=True, eq=False)
class Aligned:
    """Rows are in the order given, and the tree's tips are named by row number."""

    sequences: Batch  # As they were aligned: the reversed ones are turned round.
    msa: Msa
    mask: NDArray[np.bool_]  # The columns for a tree.
    match: NDArray[np.bool_]  # The backbone's usual columns; the others are insertions.
    role: NDArray[np.uint8]
    reversed: NDArray[np.bool_]
    unrelated: NDArray[np.bool_]  # Added, though the ensemble could not show homology.
    full_lengths: tuple[int, int]
    rounds: Sequence[Round] = ()
    tree: Tree | None = None
    model: Model | None = None


def align_all(
    sequences: Batch,
    alphabet: Alphabet,
    settings: Settings = _DEFAULTS,
    *,
    full_lengths: tuple[int | None, int | None] = (None, None),
    backbone_size: int | None = None,
    orient: bool = True,
    start: Tree | None = None,
    wants_tree: bool = False,
    seed: int = 0,
    threads: int = 1,
    stage: Stage = silent,
    means: Means | None = None,
) -> Aligned:
    """Take codes without gaps, in any order and on either strand, with copies and empty ones.

    The tips of `start` are named by row number, and include every row with a known letter.
    `means` takes the place of `threads` and `stage`.
    """
    draft, means = Draft.of(sequences), means or Means(Workers(threads), stage=stage)
    distinct, copy_of = first_copies(sequences, np.arange(len(sequences)))
    role, limits = _roles(sequences, distinct, alphabet, full_lengths)
    if alphabet is DNA and not any(full_lengths):
        typical = _more_typical(sequences, distinct, role[distinct])
        if typical is not None:
            limits = _roles(sequences, typical, alphabet, full_lengths)[1]
            role = _roles(sequences, distinct, alphabet, limits)[0]
    full = distinct[role[distinct] == Role.ADDED]
    if not len(full):
        raise InputError(f"no sequence has a full length, from {limits[0]:,} to {limits[1]:,}")
    size = backbone_size or default_backbone_size(sequences.lengths[full])
    backbone = means.steps.once(
        "backbone", lambda: diverse_sample(sequences, full, alphabet, size, seed)
    )
    role[backbone] = Role.BACKBONE
    added = distinct[role[distinct] != Role.BACKBONE]
    if orient and alphabet is DNA:
        copies = np.bincount(copy_of)[backbone]
        draft.reversed[backbone] = means.steps.once(
            "strands", lambda: find_reversed(sequences.take(backbone), copies)
        )
        turn(draft.sequences, np.flatnonzero(draft.reversed))

    core, core_of = first_copies(draft.sequences, backbone)  # Turning may have made copies.
    codes = draft.sequences.take(core)
    searched = _rows_to_search(role, core, added, settings) if wants_tree else core[:0]
    means.stage(f"Aligning {len(core):,} distinct full-length sequences")
    estimate = co_estimate(
        *(codes, alphabet, settings),
        start=None if start is None else _restricted(start, core, len(sequences)),
        wants_tree=len(searched) == len(core),
        seed=seed,
        means=means,
    )
    msa, position = estimate.msa, {row: at for at, row in enumerate(core.tolist())}
    for row, first in zip(backbone.tolist(), core_of.tolist(), strict=True):
        draft.of_row(row)[:] = msa[position[first]]
    mask, match = informative_columns(msa), 2 * msa.occupancy() >= len(msa)
    job = _Job(draft, alphabet, orient, seed, means)
    whole, mask, match = job.add(added, backbone, msa, codes, estimate.tree, mask, match)
    _fill_copies(draft, copy_of)
    aligned = Aligned(
        *(draft.sequences, whole, mask, match, role[copy_of]),
        *(draft.reversed, draft.unrelated, limits, estimate.rounds),
    )
    if not wants_tree:
        return aligned
    if len(searched) > len(core) or estimate.tree is None:
        return job.with_tree(aligned, searched, settings)
    return job.with_tips(aligned, renumbered(estimate.tree, core), estimate.model, settings)


def add_to(
    given: Msa,
    sequences: Batch,
    alphabet: Alphabet,
    settings: Settings = _DEFAULTS,
    *,
    orient: bool = True,
    start: Tree | None = None,
    wants_tree: bool = False,
    seed: int = 0,
    threads: int = 1,
    stage: Stage = silent,
    means: Means | None = None,
) -> Aligned:
    """Add sequences to an alignment of the first ones. Its columns stay, with new ones between."""
    draft, count = Draft.of(sequences), len(given)
    draft.columns[: len(given.columns)] = given.columns
    backbone = np.arange(count)
    added, copy_of = first_copies(sequences, np.arange(count, len(sequences)))
    copy_of = np.concatenate([backbone, copy_of])
    distinct = first_copies(sequences, backbone)[0]
    limits = _roles(sequences, distinct, alphabet, (None, None))[1]
    role = _roles(sequences, np.concatenate([backbone, added]), alphabet, limits)[0]
    searched = _rows_to_search(role, added[:0], np.concatenate([distinct, added]), settings)
    core = diverse_sample(
        sequences, distinct[role[distinct] != Role.EMPTY], alphabet, LARGEST, seed
    )
    role[backbone[role[backbone] != Role.EMPTY]] = Role.BACKBONE
    job = _Job(draft, alphabet, orient, seed, means or Means(Workers(threads), stage=stage))
    tree = None if start is None else _restricted(start, core, len(sequences))
    every = np.ones(given.width, np.bool_)
    codes = sequences.take(core)
    whole, mask, match = job.add(added, backbone, given.take(core), codes, tree, every, every)
    _fill_copies(draft, copy_of)
    aligned = Aligned(
        draft.sequences, whole, mask, match, role[copy_of], draft.reversed, draft.unrelated, limits
    )
    return job.with_tree(aligned, searched, settings) if wants_tree else aligned


@dataclass(frozen=True)
class _Job:
    draft: Draft
    alphabet: Alphabet
    orient: bool
    seed: int
    means: Means

    def add(
        self,
        added: Rows,
        backbone: Rows,
        core: Msa,
        codes: Batch,
        tree: Tree | None,
        mask: NDArray[np.bool_],
        match: NDArray[np.bool_],
    ) -> tuple[Msa, NDArray[np.bool_], NDArray[np.bool_]]:
        """Add rows to `core`, the backbone's distinct ones; return the whole, and its masks."""
        draft, alphabet, means = self.draft, self.alphabet, self.means
        mask = mask if mask.any() else ~mask
        if not len(added):
            return Msa(draft.columns, draft.sequences.offsets, core.width), mask, match
        means.stage(f"Adding {len(added):,} distinct sequences through the ensemble of HMMs")

        def with_a_tree() -> tuple[Tree, NDArray[np.uint8]]:
            guide = tree
            if guide is None:
                telling = masked_rows(codes, core, informative_columns(core) | match)
                guide = starting_tree(row_names(len(core)), telling, alphabet, seed=self.seed)[0]
            return guide, masked_rows(codes, core, np.ones(core.width, np.bool_), rows_of(guide))

        add_rows(draft, added, with_a_tree, alphabet, orient=self.orient, means=means)
        moved, width = open_insertions(draft, backbone, added, core.width, alphabet, means.threads)
        masks = np.zeros((2, width), np.bool_)
        masks[:, moved] = mask, match
        return Msa(draft.columns, draft.sequences.offsets, width), masks[0], masks[1]

    def with_tree(self, aligned: Aligned, rows: Rows, settings: Settings) -> Aligned:
        self.means.stage(f"Searching for the tree of {len(rows):,} sequences")
        masked = masked_rows(aligned.sequences, aligned.msa, aligned.mask, rows)
        found = estimate_tree(masked, self.alphabet, settings, self.seed, self.means)
        return self.with_tips(aligned, renumbered(found.tree, rows), found.model, settings)

    def with_tips(
        self, aligned: Aligned, tree: Tree, model: Model | None, settings: Settings
    ) -> Aligned:
        if missing := len(aligned.msa) - len(tree.tips):
            self.means.stage(f"Placing {missing:,} more sequences in the tree")
            masked = Masked(aligned.sequences, aligned.msa, aligned.mask, self.alphabet)
            tree = add_tips(tree, model, masked, settings.model, self.means)
        return replace(aligned, tree=tree, model=model)


def _roles(
    sequences: Batch, rows: Rows, alphabet: Alphabet, limits: tuple[int | None, int | None]
) -> tuple[NDArray[np.uint8], tuple[int, int]]:
    """Judge some rows by length; unknown letters do not make a fragment whole."""
    known = np.array([np.count_nonzero(sequences[row] < UNKNOWN) for row in rows.tolist()])
    if not known.any():
        raise InputError("the sequences hold nothing but gaps and unknown letters")
    low, high = limits
    if low is None or high is None:
        allowed = known[(known >= (low or 1)) & (known <= (high or known.max()))]
        usual = full_length_range(allowed if len(allowed) else known[known > 0], alphabet)
        low, high = low or usual[0], high or usual[1]
    role = np.zeros(len(sequences), np.uint8)
    role[rows] = np.select(
        [known == 0, known < low, known > high], [Role.EMPTY, Role.FRAGMENT, Role.LONG], Role.ADDED
    )
    return role, (low, high)


def _more_typical(sequences: Batch, rows: Rows, role: NDArray[np.uint8]) -> Rows | None:
    """Where lengths alone have misled, return the genes that should set the full length."""
    short, full, long = (rows[role == kind] for kind in (Role.FRAGMENT, Role.ADDED, Role.LONG))
    if len(short) > len(full) and is_another_gene(sequences, short, full):
        return short
    source = source_of_reads(sequences, full, long) if len(long) else None
    return None if source is None else np.array([source])


def _rows_to_search(role: NDArray[np.uint8], core: Rows, added: Rows, settings: Settings) -> Rows:
    """Take the backbone and other whole sequences, then fragments unless they would swamp them."""
    whole = added[np.isin(role[added], (Role.ADDED, Role.LONG))]
    most = MOST_SEARCHED[settings.tree_method or "ml"]
    room = max(most - len(core), 0)
    rows = np.concatenate([core, whole[:: 1 + len(whole) // (room + 1)][:room]])
    fragments = added[role[added] == Role.FRAGMENT]
    fit = len(rows) + len(fragments) <= min(most, MOST_PER_WHOLE * len(rows))
    if not fit:  # A lone tip has no edge to place the others on.
        fragments = fragments[: MOST_PER_WHOLE - 1 if len(rows) == 1 else 0]
    return np.concatenate([rows, fragments])


def _restricted(tree: Tree, rows: Rows, count: int) -> Tree:
    """Prune to some rows, and name each tip by its place among them."""
    place = np.full(count, -1)
    place[rows] = np.arange(len(rows))
    return renumbered(tree.keep_tips(place[rows_of(tree)] >= 0)[0], place)


def _fill_copies(draft: Draft, copy_of: Rows) -> None:
    for row in np.flatnonzero(copy_of != np.arange(len(copy_of))).tolist():
        draft.of_row(row)[:] = draft.of_row(copy_of[row])
        draft.sequences[row][:] = draft.sequences[copy_of[row]]
    for flags in (draft.reversed, draft.unrelated):
        flags[:] = flags[copy_of]
