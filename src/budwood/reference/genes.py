"""Find marker genes in a genome, given unaligned members of each marker's family.

A family that codes for protein is sought in every open frame with a profile, so a genome far from
all its members is still served. Any other is sought by the prefilter's seeds.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT_LETTERS, DNA, GAP, PROTEIN, UNKNOWN, Alphabet
from budwood.core.sequences import Batch, owners
from budwood.core.translation import FRAMES, STOP, six_frames
from budwood.core.tree import row_names
from budwood.ensemble.align import align
from budwood.ensemble.ensemble import Ensemble, build_ensemble
from budwood.ensemble.forward import forward
from budwood.ensemble.profiles import join
from budwood.ensemble.ungapped import UNITS, build_screen, scan
from budwood.families.models import Splitting, nested_models
from budwood.inference.distance_trees import nj
from budwood.inference.distances import pairwise_distances
from budwood.msa.quick import align_quickly
from budwood.reference.cutting import cut, cut_and_translate
from budwood.reference.prefilter import Loci, build_prefilter, find_loci

_MEMBERS = 100  # That a family's models are made from.
_CODING = 0.8  # The share of a coding family's members that have no stop codon inside.
_SHORTEST_FRAME = 30  # Codons.
_HOPEFUL_BITS, _HOPEFUL_SHARE = 20, 0.6  # Without gaps; the share is of the genome's best.
_LEAST_BITS, _LEAST_SHARE = 30, 0.2  # The share is of what members score.
_LEAST_LENGTH = 0.5  # Of the usual member.


class Family(NamedTuple):
    members: Batch  # Codes without gaps, on one strand.
    alphabet: Alphabet


class _Match(NamedTuple):
    score: float
    family: int
    contig: int
    start: int
    stop: int
    letters: bytes


class GeneFinder:
    """A pure, thread-safe function from a genome's text to (family, letters) of each gene.

    A coding family gives its best match, and any other every copy.
    """

    def __init__(self, families: Mapping[int, Family]) -> None:
        samples = {number: _sample(family.members) for number, family in families.items()}
        proteins = {
            number: sample if families[number].alphabet is PROTEIN else _translated(sample)
            for number, sample in samples.items()
        }
        coding = {number: each for number, each in proteins.items() if each is not None}
        self._families = families
        self._coding = _CodingFinder(coding) if coding else None
        self._others = {
            number: _CopyFinder(families[number].members, sample)
            for number, sample in samples.items()
            if number not in coding
        }

    def __call__(self, genome: Batch) -> Iterator[tuple[int, bytes]]:
        genome = genome.keep(DNA.encode(genome.data) != GAP)
        for number, finder in self._others.items():
            yield from ((number, letters) for letters in finder(genome))
        if self._coding:
            as_dna = {n for n, family in self._families.items() if family.alphabet is DNA}
            yield from ((each.family, each.letters) for each in self._coding(genome, as_dna))


def _sample(members: Batch) -> Batch:
    filled = np.flatnonzero(members.lengths)
    return members.take(filled[:: 1 + (len(filled) - 1) // _MEMBERS])


def _translated(genes: Batch) -> Batch | None:
    """Return the members that read through in their first frame, if most do."""
    proteins = six_frames(genes, stop=STOP).take(FRAMES * np.arange(len(genes)))
    stops = proteins.data == STOP
    inside = stops.copy()
    inside[proteins.offsets[1:][proteins.lengths > 0] - 1] = False
    whole = np.flatnonzero((proteins.count(inside) == 0) & (proteins.lengths >= _SHORTEST_FRAME))
    return proteins.keep(~stops).take(whole) if len(whole) >= _CODING * len(genes) else None


def _aligned(members: Batch, alphabet: Alphabet) -> NDArray[np.uint8]:
    return align_quickly(members, alphabet).rows(members.data)


def _strand(text: NDArray[np.uint8], reverse: bool) -> bytes:
    return (COMPLEMENT_LETTERS[text[::-1]] if reverse else text).tobytes().upper()


class _CodingFinder:
    def __init__(self, families: Mapping[int, Batch]) -> None:
        self._numbers, whole = list(families), Splitting(size=_MEMBERS, identity=0)
        models = [
            nested_models(_aligned(own, PROTEIN), whole).models[0] for own in families.values()
        ]
        self._profiles = join(models)
        self._screen = build_screen(self._profiles, np.arange(len(models)))
        self._length = np.array([np.median(own.lengths) for own in families.values()])
        usual = [
            np.median(forward(self._profiles, model, own, np.arange(len(own))))
            for model, own in enumerate(families.values())
        ]
        self._needed = np.maximum(_LEAST_SHARE * np.array(usual), _LEAST_BITS)

    def __call__(self, genome: Batch, as_dna: set[int]) -> list[_Match]:
        loci = self._loci(genome)
        pieces = cut_and_translate(genome, loci, self._profiles, loci.marker.astype(np.int32))
        starts, stops = pieces.extent(np.zeros(len(pieces.position), np.int32))
        scores = np.zeros(len(starts))
        long = np.flatnonzero(pieces.letters.lengths >= _LEAST_LENGTH * self._length[loci.marker])
        scores[long] = forward(self._profiles, loci.marker[long], pieces.letters, long)
        kept: list[_Match] = []
        for at in np.argsort(-scores, kind="stable").tolist():
            family, contig = self._numbers[loci.marker[at]], int(loci.query[at])
            letters = PROTEIN.decode(pieces.letters[at]).tobytes()
            if family in as_dna:
                letters = _strand(genome[contig][starts[at] : stops[at]], loci.reverse[at])
            match = _Match(scores[at], family, contig, starts[at], stops[at], letters)
            if scores[at] >= self._needed[loci.marker[at]] and not any(
                _rivals(match, better) for better in kept
            ):
                kept.append(match)
        return kept

    def _loci(self, genome: Batch) -> Loci:
        """Return the best open frames for each model, with room for the rest of a broken gene."""
        frames = six_frames(genome.encode(DNA), stop=STOP)
        ends = (frames.data == STOP) | _in_scaffold_gaps(frames.data)
        cuts = np.union1d(frames.offsets, np.flatnonzero(ends) + 1)
        long = np.flatnonzero(np.diff(cuts) > _SHORTEST_FRAME)
        scores = scan(self._screen, Batch(np.minimum(frames.data, UNKNOWN), cuts).take(long))
        best = scores.max(axis=0, initial=0)
        run, model = np.nonzero(scores >= np.maximum(_HOPEFUL_SHARE * best, _HOPEFUL_BITS * UNITS))
        first, last = cuts[long[run]], cuts[long[run] + 1]
        row = np.searchsorted(frames.offsets, first, side="right") - 1
        contig, frame = np.divmod(row, FRAMES)
        size, room = genome.lengths[contig], 3 * self._profiles.length[model]
        start = np.maximum(3 * (first - frames.offsets[row]) - room, 0)
        stop = np.minimum(3 * (last - frames.offsets[row]) + room, size)
        reverse = frame >= 3
        start, stop = np.where(reverse, (size - stop, size - start), (start, stop))
        return Loci(contig, model, np.zeros_like(model), reverse, start, stop)


def _in_scaffold_gaps(residues: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """A run of N has no stop codon, so it would make a frame, and its matrix, of any length."""
    unknown = np.flatnonzero(residues == UNKNOWN)
    later = unknown[_SHORTEST_FRAME:]
    inside = np.zeros(len(residues), np.bool_)
    inside[later[later - unknown[: len(later)] == _SHORTEST_FRAME]] = True
    return inside


def _rivals(one: _Match, other: _Match) -> bool:
    """A family has one gene, and a gene one family."""
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    overlaps = one.contig == other.contig and 2 * shared > one.stop - one.start
    return one.family == other.family or overlaps


class _CopyFinder:
    def __init__(self, members: Batch, sample: Batch) -> None:
        rows = np.full((len(members), members.lengths.max()), GAP, np.uint8)
        row = owners(members.offsets)
        rows[row, np.arange(len(row)) - members.offsets[row]] = members.data
        self._prefilter = build_prefilter({0: lambda: rows}, DNA, len(members.data))
        self._ensemble = _ensemble(sample.take(np.arange(max(len(sample), 3)) % len(sample)))
        self._least = _LEAST_LENGTH * np.median(sample.lengths)

    def __call__(self, genome: Batch) -> Iterator[bytes]:
        loci = find_loci(self._prefilter, genome.spans, DNA)
        pieces = cut(genome, loci)
        codes = np.minimum(DNA.encode(pieces.letters.data), UNKNOWN)
        found = align(self._ensemble, Batch(codes, pieces.letters.offsets))
        starts, stops = pieces.extent(found.columns)
        for at in np.flatnonzero(found.homologous & (stops - starts >= self._least)).tolist():
            yield _strand(genome[loci.query[at]][starts[at] : stops[at]], found.strand[at] < 0)


def _ensemble(members: Batch) -> Ensemble:
    rows = _aligned(members, DNA)
    tree = nj(pairwise_distances(rows, DNA, "p").matrix, row_names(len(rows)))
    return build_ensemble(tree, rows[np.array(tree.tip_names, np.int64)], DNA)
