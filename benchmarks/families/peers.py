"""BLAST against the training sequences, and HMMER with one model for each family."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import fasta
from benchmarks.bench import Bench, Result
from benchmarks.families.folds import Fold
from benchmarks.process import Cost, run

# HMMER's filters drop weak hits of fragments, which count at 99% precision.
OPEN_FILTERS = ("--F1", 0.2, "--F2", 0.03, "--F3", 0.003, "--nobias")


class Call(NamedTuple):
    family: str
    bits: float
    evalue: float


Calls = dict[str, Call]  # By query; one without a hit is absent.


def blast_takes(query: str) -> bool:
    """BLAST is slow, so it gets every third query: about one of each family in each fold."""
    return int(query.partition("|")[0]) % 3 == 0


def blast(bench: Bench, fold: Fold) -> Calls:
    def action(folder: Path) -> Cost:
        members = {
            f"{path.stem}|{number}": sequence
            for path in fold.training
            for number, sequence in enumerate(fasta.read(path).values())
        }
        fasta.write(folder / "db", members)
        run(folder, "makeblastdb", "-in", "db", "-dbtype", "prot")
        queries = fasta.read(fold.queries)
        fasta.write(folder / "queries", {id: queries[id] for id in queries if blast_takes(id)})
        options = "-outfmt", "6 qseqid sseqid bitscore evalue", "-max_target_seqs", 5
        return run(folder, "blastp", "-db", "db", "-query", "queries", *options, stdout="hits")

    found = bench.once(f"families/{fold.name}/blast", action, peer=True)
    return _best(
        (query, Call(subject.partition("|")[0], float(bits), float(evalue)))
        for query, subject, bits, evalue in _rows(found.folder / "hits")
    )


def hmmbuild(bench: Bench, fold: Fold, alignments: Path) -> Result:
    def action(folder: Path) -> Cost:
        with (folder / "families.sto").open("w") as file:
            for path in sorted(alignments.glob("*.fasta")):
                file.write(f"# STOCKHOLM 1.0\n#=GF ID {path.stem}\n")
                file.writelines(f"{id} {row}\n" for id, row in fasta.read(path).items())
                file.write("//\n")
        return run(folder, "hmmbuild", "--cpu", 0, "--amino", "families.hmm", "families.sto")

    return bench.once(f"families/{fold.name}/hmmbuild", action, peer=True)


def hmmsearch(bench: Bench, name: str, models: Result, queries: Path, *options: object) -> Result:
    def action(folder: Path) -> Cost:
        quiet = "--cpu", 0, "--noali", "-o", "/dev/null", "--tblout", "hits", "-Z", 1
        return run(folder, "hmmsearch", *quiet, *options, models.folder / "families.hmm", queries)

    return bench.once(f"families/{name}", action, peer=True)


def hmmer_calls(found: Result) -> Calls:
    rows = _rows(found.folder / "hits")
    return _best((row[0], Call(row[2], float(row[5]), float(row[4]))) for row in rows)


def _rows(path: Path) -> Iterator[list[str]]:
    return (line.split() for line in path.read_text().splitlines() if not line.startswith("#"))


def _best(hits: Iterator[tuple[str, Call]]) -> Calls:
    return dict(sorted(hits, key=lambda hit: (-hit[1].evalue, hit[1].bits)))
