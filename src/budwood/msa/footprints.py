"""The memory that an alignment takes at its peaks, estimated before it begins."""

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import DNA, Alphabet
from budwood.core.sequences import Batch
from budwood.inference import footprints
from budwood.inference.footprints import Footprint, Shape
from budwood.msa import guide, strands
from budwood.msa.backbone import LARGEST, default_backbone_size, full_length_range
from budwood.msa.fragments import LARGEST_BATCH
from budwood.msa.pair_hmm import HELD_CELLS
from budwood.msa.pasta import FEWEST_SEARCHED, SATURATED, Settings
from budwood.msa.pipeline import MOST_PER_WHOLE, MOST_SEARCHED
from budwood.msa.progressive import REGION_SIZE, most_anchors

Lengths = NDArray[np.int64]

_WIDENING = 2  # From a sequence to the profile of its clade, or to the columns of a tree.
_LINK_BYTES = 50  # For a column and an anchor, between distant sequences.
_RESIDUE_BYTES, _INSERTED_BYTES = 9, 40
_SAMPLE = 16


def of_aligning(
    sequences: Batch,
    alphabet: Alphabet,
    settings: Settings,
    full_lengths: tuple[int | None, int | None],
    backbone_size: int | None,
    wants_tree: bool,
) -> list[Footprint]:
    lengths = sequences.lengths
    usual = full_length_range(lengths[lengths > 0], alphabet)
    low, high = full_lengths[0] or usual[0], full_lengths[1] or usual[1]
    full = np.flatnonzero((low <= lengths) & (lengths <= high))
    full = full if len(full) else np.flatnonzero(lengths)
    count = min(backbone_size or default_backbone_size(lengths[full]), len(full))
    length = int(lengths[full].mean())
    stages = _of_backbone(count, length, alphabet, settings.subset_size or REGION_SIZE)
    searches = settings.tree_method or (settings.iterations or 0) > 1
    if searches or (alphabet is DNA and count >= FEWEST_SEARCHED and _is_diverse(sequences, full)):
        stages += _of_tree(count, _WIDENING * length, alphabet, settings)
    if count < len(lengths):
        stages += _of_adding(lengths, count, length, 2 * _WIDENING * length, alphabet)
    if wants_tree:
        tips = min(len(lengths), MOST_PER_WHOLE * int(np.count_nonzero(lengths >= low)))
        stages += _of_tree(max(tips, count), _WIDENING * length, alphabet, settings)
    return _beside(stages, _RESIDUE_BYTES * int(lengths.sum()) + 50 * count * length)


def _is_diverse(sequences: Batch, rows: Lengths) -> bool:
    """Tell from a sample whether the rounds may have to search for their trees."""
    sample = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
    return bool(guide.rough_distances(sequences, DNA, 1, sample, None).mean() > 0.7 * SATURATED)


def of_adding(
    given: Lengths,
    width: int,
    new: Lengths,
    alphabet: Alphabet,
    settings: Settings,
    wants_tree: bool,
) -> list[Footprint]:
    count, length = min(len(given), LARGEST), int(given.mean())
    stages = _of_adding(new, count, length, width, alphabet)
    if wants_tree:
        stages += _of_tree(len(given) + len(new), width, alphabet, settings)
    residues = _RESIDUE_BYTES * int(new.sum()) + 2 * _RESIDUE_BYTES * int(given.sum())
    return _beside(stages, residues + len(given) * width + 30 * count * length)


def _beside(stages: list[Footprint], held: int) -> list[Footprint]:
    return [Footprint(held + shared, each) for shared, each in stages]


def _of_backbone(count: int, length: int, alphabet: Alphabet, region: int) -> list[Footprint]:
    units, states = min(count, region), alphabet.size
    anchors = min(most_anchors(count * length, length), units)
    linked = units * length * (4 * states + 110 + _LINK_BYTES * anchors) if anchors else 0
    width = length * (_WIDENING if count > units else 1)
    merging = 4 * min(width**2, HELD_CELLS) + width * (200 * states + 1200)
    return [
        Footprint(12 * min(count, strands.MOST_COMPARED) ** 2 * (alphabet is DNA)),
        Footprint(18 * min(count, guide.MOST_COMPARED) ** 2),
        Footprint(0, linked + merging),
    ]


def _of_adding(
    lengths: Lengths, count: int, length: int, width: int, alphabet: Alphabet
) -> list[Footprint]:
    models = count / max(5, count**0.5 / 5) * 2 + 1
    ensemble = 2 * count * width + models * length * (8 * alphabet.size + 100)
    batch = min(int(lengths.sum()), LARGEST_BATCH)
    inserted = _INSERTED_BYTES * int(np.maximum(lengths - length, 0).sum())
    return [
        Footprint(ensemble + inserted, 60 * batch + min(8 * int(lengths.max()) * length, 2**26))
    ]


def _of_tree(count: int, width: int, alphabet: Alphabet, settings: Settings) -> list[Footprint]:
    """Of a search, only the least: close genomes have few distinct columns. See `Means.vet`."""
    tips = min(count, MOST_SEARCHED[settings.tree_method or "ml"])
    if settings.tree_method == "bme":
        return footprints.of_distances(tips, width, "bme")
    shape = Shape(tips, width, min(tips, width // _WIDENING), alphabet, rates=1)
    return footprints.of_search(shape, supports=False)
