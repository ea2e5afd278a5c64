"""Sequences to align, with their true or structural alignments. None of these was tuned on."""

import re
import tarfile
from collections.abc import Callable, Mapping
from io import BytesIO
from pathlib import Path
from random import Random
from typing import NamedTuple

import dnaio
import numpy as np

from benchmarks import fasta, refseq
from benchmarks.bench import Bench
from benchmarks.fasta import Sequences
from benchmarks.process import made, run
from benchmarks.reads import DNA, mutated

FRAGMENT_SHARE = 0.25
_CONTROL = """\
[TYPE] NUCLEOTIDE 1
[SETTINGS] [output] FASTA [randomseed] {seed}
[MODEL] model [submodel] GTR 1.4 0.3 0.25 0.35 0.2 [statefreq] 0.22 0.24 0.26 0.28
  [rates] 0 1.0 0 [indelmodel] POW 1.7 30 [indelrate] 0.02
[TREE] tree [unrooted] 1000 2.4 1.1 0.2566 0.34 [treedepth] 1.5
[PARTITIONS] part [tree model 1000]
[EVOLVE] part 1 simulated
"""


class Case(NamedTuple):
    """A folder. Only the reference's upper case is scored, and only the rows that it has."""

    folder: Path
    protein: bool = False

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def sequences(self) -> Path:
        return self.folder / "input.fasta"

    @property
    def reference(self) -> Path:
        return self.folder / "reference.fasta"

    @property
    def tree(self) -> Path:
        return self.folder / "true.nwk"


def rose(bench: Bench, name: str) -> Case:
    def make(case: Case) -> None:
        _write(case, fasta.read(_source(bench, f"rose/{name}.true.fasta.gz")))
        case.tree.write_text(_source(bench, f"rose/{name}.true.nwk").read_text())

    return _case(bench, name, make)


def indelible(bench: Bench) -> Case:
    def make(case: Case) -> None:
        (case.folder / "control.txt").write_text(_CONTROL.format(seed=bench.seed))
        run(case.folder, "indelible")
        case.tree.write_text(re.findall(r"\(.*;", (case.folder / "trees.txt").read_text())[-1])
        _write(case, dict(sorted(fasta.read(case.folder / "simulated_TRUE.fas").items())))

    return _case(bench, "INDELible", make)


def rna(bench: Bench, name: str) -> Case:
    """`T` stands for `U`, which FAMSA lacks. The `ssu` sets mark their consensus columns."""

    def make(case: Case) -> None:
        file = "rnasim/rnasim-500.true" if name == "RNASim" else f"crw/{name}.ref"
        rows = _as_dna(_read_cased(_source(bench, f"{file}.fasta.gz")))
        _write(case, rows if name.startswith("ssu") else {n: r.upper() for n, r in rows.items()})

    return _case(bench, name, make)


def fragmentary(bench: Bench, whole: Case) -> Case:
    """Cut a quarter of the sequences to about a quarter of their length, as UPP's authors did."""

    def make(case: Case) -> None:
        random, rows = Random(bench.seed), fasta.read(whole.reference)
        for name in random.sample(sorted(rows), round(FRAGMENT_SHARE * len(rows))):
            columns = [at for at, letter in enumerate(rows[name]) if letter != "-"]
            length = max(round(random.gauss(len(columns) / 4, 60)), 50)
            first = random.randrange(len(columns) - length + 1)
            start, stop = columns[first], columns[first + length - 1] + 1
            rows[name] = ("-" * start + rows[name][start:stop]).ljust(len(rows[name]), "-")
        _write(case, rows)
        case.tree.write_text(whole.tree.read_text())

    return _case(bench, f"{whole.name}-fragments", make)


def many_ribosomal(bench: Bench, count: int) -> Case:
    """Mutated copies of the embedded 16S sequences, with a structural set among them."""

    def make(case: Case) -> None:
        known = _as_dna(_read_cased(_source(bench, "crw/ssu-bacteria.ref.fasta.gz")))
        sources, rng = [*refseq.genes().values()], np.random.default_rng(1)
        copies = {
            f"copy{at}": mutated(sources[source], rng, DNA, 0.03, 0.001)
            for at, source in enumerate(rng.integers(len(sources), size=count - len(known)))
        }
        _write(case, known, copies | _unaligned(known))

    return _case(bench, f"16S-{count}", make)


def proteins(bench: Bench, archive: str) -> list[Case]:
    """Return the first, third, fifth... set by name; of BAliBASE, those with an odd number."""
    with tarfile.open(_source(bench, f"{archive}.tar.xz")) as members:
        files = {
            (Path(member.name).parent.name, Path(member.name).stem): file.read()
            for member in members
            if (file := members.extractfile(member))
        }
    names = sorted({name for kind, name in files if kind == "ref"})
    odd = [name for name in names if int(name[-1]) % 2] if "balibase" in archive else names[::2]

    def make(case: Case) -> None:
        rows, sequences = (_read_cased(BytesIO(files[kind, case.name])) for kind in ("ref", "in"))
        if "homfam" in archive:
            rows = {name: row.upper() for name, row in rows.items()}
        _write(case, rows, _unaligned(sequences))

    return [_case(bench, name, make)._replace(protein=True) for name in odd]


def _case(bench: Bench, name: str, make: Callable[[Case], None]) -> Case:
    return Case(made(bench.work / "alignment" / name, lambda folder: make(Case(folder))))


def _source(bench: Bench, name: str) -> Path:
    return bench.shared / "data/alignment" / name


def _read_cased(file: Path | BytesIO) -> Sequences:
    with dnaio.open(file) as records:
        return {record.id: record.sequence.replace(".", "-") for record in records}


def _as_dna(rows: Sequences) -> Sequences:
    return {name: row.replace("U", "T").replace("u", "t") for name, row in rows.items()}


def _unaligned(rows: Mapping[str, str]) -> Sequences:
    return fasta.ungapped({name: row.upper() for name, row in rows.items()})


def _write(case: Case, rows: Sequences, sequences: Sequences | None = None) -> None:
    fasta.write(case.reference, rows)
    fasta.write(case.sequences, sequences or _unaligned(rows))
