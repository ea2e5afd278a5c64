"""GFA 1: a graph of sequences."""

from collections.abc import Iterable, Iterator, Sequence


def format_gfa(
    names: Sequence[bytes],
    sequences: Iterable[bytes],
    kmer_counts: Iterable[int],
    links: Iterable[tuple[int, int, int]],
    overlap: int,
) -> Iterator[bytes]:
    """A link is two segments and a count; a segment is twice its number, plus 1 if reversed."""
    yield b"H\tVN:Z:1.0\n"
    for name, sequence, count in zip(names, sequences, kmer_counts, strict=True):
        yield b"S\t%b\t%b\tLN:i:%d\tKC:i:%d\n" % (name, sequence, len(sequence), count)
    for source, target, count in links:
        one, other = (b"%b\t%c" % (names[end >> 1], b"+-"[end & 1]) for end in (source, target))
        yield b"L\t%b\t%b\t%dM\tKC:i:%d\n" % (one, other, overlap, count)
