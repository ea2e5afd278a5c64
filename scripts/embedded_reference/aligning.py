"""Align all records in one set of columns, each with a profile HMM of its own clade."""

from collections import defaultdict
from collections.abc import Iterable
from string import ascii_lowercase

from lineages import GENUS, Candidate, Lineage
from records import format_fasta, parse_fasta
from workspace import Workspace

MIN_OCCUPANCY = 0.02  # Low, so that the long helices of a few clades have columns too.
MAX_CLADE_GENERA = 100
MIN_CLADE_GENERA = 12
LONGEST_PLAIN_GENE = 1560  # Longer records mostly carry a spacer or an intron.
DROP_INSERTIONS = str.maketrans("", "", ascii_lowercase + ".")


def align(candidates: list[Candidate], seeds: list[Candidate], work: Workspace) -> list[str]:
    """Return an A2M row for each candidate: insertions in lower case, flanks cut off."""
    seed_alignment = work.run(
        "mafft --quiet --nuc --maxiterate 4 seeds.fasta",
        {"seeds.fasta": _numbered(seed.sequence for seed in seeds)},
    )
    universal = work.run(
        f"hmmbuild --cpu 0 --dna --symfrac {MIN_OCCUPANCY} profile.hmm seeds.fasta",
        {"seeds.fasta": seed_alignment},
        "profile.hmm",
    )
    exemplars = _genus_exemplars(candidates)
    scaffold = dict(zip(exemplars, _hmmalign(universal, exemplars.values(), work), strict=True))

    rows = [""] * len(candidates)
    for clade in _clades(list(exemplars)):
        draft = _clade_profile([scaffold[genus] for genus in clade], work)
        refined = _hmmalign(draft, (exemplars[genus] for genus in clade), work)
        profile = _clade_profile(refined, work)
        genera = set(clade)
        members = [i for i, c in enumerate(candidates) if c.lineage[: GENUS + 1] in genera]
        aligned = _hmmalign(profile, (candidates[i].sequence for i in members), work)
        for member, row in zip(members, aligned, strict=True):
            rows[member] = row
    return rows


def without_insertions(row: str) -> str:
    return row.translate(DROP_INSERTIONS)


def _genus_exemplars(candidates: list[Candidate]) -> dict[Lineage, str]:
    def merit(sequence: str) -> int:
        ambiguous = len(sequence) - sum(map(sequence.count, "ACGT"))
        return -abs(len(sequence) - LONGEST_PLAIN_GENE) - 20 * ambiguous

    genera = defaultdict(list)
    for candidate in candidates:
        genera[candidate.lineage[: GENUS + 1]].append(candidate.sequence)
    return {genus: max(genera[genus], key=merit) for genus in sorted(genera)}


def _clades(genera: list[Lineage]) -> list[list[Lineage]]:
    """Split large taxa into their children; children too small for a profile stay pooled."""
    clades = []
    pending = [(0, genera)]
    while pending:
        rank, members = pending.pop()
        if len(members) <= MAX_CLADE_GENERA or rank == GENUS:
            clades.append(members)
            continue
        children = defaultdict(list)
        for genus in members:
            children[genus[rank]].append(genus)
        pool = [g for child in children.values() if len(child) < MIN_CLADE_GENERA for g in child]
        large = [child for child in children.values() if len(child) >= MIN_CLADE_GENERA]
        if len(pool) >= MIN_CLADE_GENERA:
            clades.append(pool)
        else:
            min(large, key=len).extend(pool)
        pending += [(rank + 1, child) for child in large]
    return clades


def _clade_profile(rows: list[str], work: Workspace) -> str:
    # Every column stays a match state; --fragthresh 1 reads missing ends as unknown, not deleted.
    lines = [f"{number} {without_insertions(row)}" for number, row in enumerate(rows)]
    mask = "x" * len(without_insertions(rows[0]))
    return work.run(
        "hmmbuild --cpu 0 --dna --hand --fragthresh 1 --enone profile.hmm clade.sto",
        {"clade.sto": "\n".join(["# STOCKHOLM 1.0", *lines, f"#=GC RF {mask}", "//\n"])},
        "profile.hmm",
    )


def _hmmalign(profile: str, sequences: Iterable[str], work: Workspace) -> list[str]:
    output = work.run(
        "hmmalign --dna --trim --outformat A2M profile.hmm queries.fasta",
        {"profile.hmm": profile, "queries.fasta": _numbered(sequences)},
    )
    return [row for _, row in parse_fasta(output.splitlines())]


def _numbered(sequences: Iterable[str]) -> str:
    return format_fasta({str(number): sequence for number, sequence in enumerate(sequences)})
