"""Fetch the sequences behind some placements from the files that were placed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from budwood.core.errors import InputError, some
from budwood.formats.fasta import format_records
from budwood.formats.files import FilePath
from budwood.formats.reads import Reads
from budwood.formats.samples import group_samples
from budwood.jobs.placements.pool import PlacementsResult
from budwood.jobs.sources import from_files

BYTES_AN_ID = 700  # Of a sequence that is kept.


def sequences_of(
    pool: PlacementsResult, kept: PlacementsResult, files: Sequence[FilePath], prefixed: bool
) -> Iterator[str]:
    """Yield FASTA, or FASTQ if the files are; mates follow each other.

    Samples may share ids, so a file that is named like a sample is searched for its ids alone.
    """
    verdicts = _verdicts(pool, kept, prefixed)
    sources = group_samples(files)
    unnamed = [sample for sample in verdicts if all(sample != each.name for each in sources)]
    missing = {(s, name) for s, own in verdicts.items() for name, verdict in own.items() if verdict}
    kinds = set()
    for source in sources:
        named = source.name in pool.samples
        samples = [source.name] if named else unnamed
        wanted = {name for sample in samples for name, keep in verdicts[sample].items() if keep}
        for reads in from_files(source.files).chunks():
            kinds.add(reads.qualities is None)
            if len(kinds) > 1:
                raise InputError("--reads takes FASTA or FASTQ files, but not both at once")
            for index, name in enumerate(reads.ids):
                if name in wanted:
                    holders = [sample for sample in samples if name in verdicts[sample]]
                    pairs = {(sample, name) for sample in holders}
                    if not pairs <= missing:
                        raise _ambiguous(name)
                    missing -= pairs
                    for label in [f"{s}/{name}" for s in holders] if prefixed else [name]:
                        yield _record(label, reads, index)
    if missing:
        raise InputError(f"--reads lacks {some(sorted({name for _, name in missing}))}")


def _verdicts(
    pool: PlacementsResult, kept: PlacementsResult, prefixed: bool
) -> dict[str, dict[str, bool]]:
    """For each sample, tell of the ids that any sample has kept whether this one has."""

    def ids(result: PlacementsResult) -> Iterator[tuple[str, str]]:
        return ((it, name.removeprefix(f"{it}/" * prefixed)) for _, name, it, _ in result.each())

    chosen = Counter(ids(kept))
    names = {name for _, name in chosen}
    verdicts: dict[str, dict[str, bool]] = {sample: {} for sample in pool.samples}
    for (sample, name), count in Counter(pair for pair in ids(pool) if pair[1] in names).items():
        if chosen[sample, name] not in (0, count):
            raise _ambiguous(name)
        verdicts[sample][name] = (sample, name) in chosen
    return verdicts


def _ambiguous(name: str) -> InputError:
    return InputError(
        f"more than one sequence is named {name!r}, so --reads cannot tell which is in the clade; "
        "take one sample at a time, with --sample"
    )


def _record(name: str, reads: Reads, index: int) -> str:
    sides = [(name, reads.sequences, reads.qualities)]
    if reads.mates is not None:
        sides = [(f"{name}/1", *sides[0][1:]), (f"{name}/2", reads.mates, reads.mate_qualities)]
    records = (
        (label.encode(), *(each[index] for each in texts if each is not None))
        for label, *texts in sides
    )
    return format_records(records).decode()
