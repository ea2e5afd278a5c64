"""Find the common 16S primers at the ends of reads.

An aligner clips adapters and barcodes, but not a primer: it fits the gene, though its degenerate
bases come from the oligo pool and not from the organism.
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import COMPLEMENT_LETTERS, DNA
from budwood.core.jit import kernel, subkernel
from budwood.core.sequences import Batch
from budwood.core.simd import bits, load, splat

PRIMERS = {  # As synthesised; published variants of one site are folded into one.
    "27F": "AGRGTTYGATYMTGGCTCAG",
    "341F": "CCTAYGGGNBGCWSCAG",
    "515F": "GTGYCAGCMGCCGCGGTAA",
    "799F": "AACMGGATTAGATACCCKG",
    "926F": "AAACTYAAAKGAATTGRCGG",
    "967F": "CAACGCGAAGAACCTTACC",
    "338R": "TGCTGCCTCCCGTAGGAGT",
    "519R": "GWATTACCGCGGCKGCTG",
    "534R": "ATTACCGCGGCTGCTGG",
    "805R": "GACTACHVGGGTATCTAATCC",
    "806R": "GGACTACNVGGGTWTCTAAT",
    "926R": "CCGYCAATTYMTTTRAGTTT",
    "1061R": "CRRCACGAGCTGACGAC",
    "1193R": "ACGTCATCCCCACCTTCC",
    "1391R": "GACGGGCGGTGWGTRCA",
    "1492R": "RGYTACCTTGTTACGACTT",
}
_OUTERMOST = ("27F", "1492R")  # Little of the gene lies beyond these, so they may sit far inside.
_COUNT = len(PRIMERS)  # One vector lane each.
_NEAR = 50  # A primer ends within this many bases: room for a barcode and a spacer.
_FAR = 200  # The same with a long read's adapters.
_LONG_READ = 1000
_LEAST_LEFT = 50  # A lone primer site in a shorter read is more likely the gene's own.


def primer_free_spans(reads: Batch) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return (start, stop) in `reads.data` of what lies between each read's primers.

    A primer may have two mismatches. Either strand of a read gives the same bases.
    """
    start, stop = np.empty(len(reads), np.int64), np.empty(len(reads), np.int64)
    _find_spans(reads.data, reads.offsets, _MATCHES, _LAST_BITS, start, stop)
    return start, stop


def is_16s(sequences: Iterable[str]) -> bool:
    """Tell whether sequences without gaps hold the sites of several primers, as only 16S does."""
    text = " ".join(sequences).encode()
    both_strands = text + b" " + text.translate(COMPLEMENT_LETTERS.tobytes())[::-1]
    sites = ("27F", "341F", "799F", "967F", "1061R", "1193R")  # None of them is in 18S.
    patterns = ("".join(f"[{_bases(letter)}]" for letter in PRIMERS[site]) for site in sites)
    return sum(bool(re.search(pattern.encode(), both_strands)) for pattern in patterns) >= 3


def _bases(letter: str) -> str:
    allowed = DNA.allowed[DNA.codes[ord(letter)]]
    return "".join(base for base, possible in zip(DNA.states, allowed, strict=True) if possible)


def _matches() -> NDArray[np.uint32]:
    """By strand, ASCII letter and primer: a bit for each position that the letter fits."""
    by_code = np.zeros((256, _COUNT), np.uint32)
    for lane, primer in enumerate(PRIMERS.values()):
        allowed = DNA.allowed[DNA.codes[list(primer.encode())]]
        by_code[: DNA.size, lane] = (1 << np.arange(len(primer))) @ (allowed > 0)
    return by_code[np.stack([DNA.codes, DNA.codes[COMPLEMENT_LETTERS]])]


_MATCHES = _matches()
_LAST_BITS = np.array(
    [
        [(name in wanted) << len(primer) - 1 for name, primer in PRIMERS.items()]
        for wanted in (PRIMERS, _OUTERMOST)
    ],
    np.uint32,
)


@kernel
def _find_spans(
    text: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    matches: NDArray[np.uint32],
    last_bits: NDArray[np.uint32],
    start: NDArray[np.int64],
    stop: NDArray[np.int64],
) -> None:
    cuts = np.zeros(2, np.int64)
    for read in range(len(start)):
        first, end = offsets[read], offsets[read + 1]
        for strand in range(2):
            cuts[strand] = _primer_end(text, first, end, strand, matches, last_bits)
        head, tail = cuts[0], cuts[1]
        if min(head, tail) == 0 and end - first - head - tail < _LEAST_LEFT:
            head = tail = 0
        start[read] = first + head
        stop[read] = max(end - tail, first + head)


@subkernel
def _primer_end(
    text: NDArray[np.uint8],
    first: int,
    end: int,
    strand: int,
    matches: NDArray[np.uint32],
    last_bits: NDArray[np.uint32],
) -> int:
    """Search one end for all primers at once (shift-and); return the bases to cut."""
    exact = one_off = two_off = splat(np.uint32(0), _COUNT)
    for step in range(_FAR if end - first >= _LONG_READ else min(_NEAR, end - first)):
        letter = text[end - 1 - step if strand else first + step]
        fits = load(matches, (256 * strand + letter) * _COUNT, _COUNT)
        exact, one_off = (exact << 1) | 1, (one_off << 1) | 1
        two_off = ((two_off << 1) & fits) | one_off
        one_off = (one_off & fits) | exact
        exact = exact & fits
        if bits((two_off & load(last_bits, _COUNT * (step >= _NEAR), _COUNT)) > 0):
            return step + 1
    return 0
