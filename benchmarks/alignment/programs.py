"""budwood and its peers. Each leaves `ALIGNED` in its folder, and `TREE` if it makes one."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import dendropy  # type: ignore[import-untyped]

from benchmarks import fasta
from benchmarks.alignment.data import Case
from benchmarks.bench import Bench, Result
from benchmarks.process import Cost, emptied, run

ALIGNED, TREE = "aligned.fasta", "tree.nwk"
BACKBONE, BACKBONE_TREE, FRAGMENTS = "backbone.fasta", "backbone.nwk", "fragments.fasta"

# PASTA quotes some names with digits, and its FastTree then fails.
_SPELT = str.maketrans("0123456789", "abcdefghij")


def budwood(bench: Bench, case: Case, *, tree: bool = False) -> Result:
    def align(folder: Path) -> Cost:
        _compile_kernels(bench.work / "runs/alignment/warm-up")
        return _budwood(folder, case.sequences, *(("--tree-out", TREE) if tree else ()))

    return _once(bench, case, "budwood-tree" if tree else "budwood", align, peer=False)


def budwood_adding(bench: Bench, case: Case, given: Path) -> Result:
    """Add the fragments to the backbone that UPP was given."""

    def add(folder: Path) -> Cost:
        return _budwood(folder, given / FRAGMENTS, "--add-to", given / BACKBONE)

    return _once(bench, case, "budwood-add-to", add, peer=False)


@cache
def _compile_kernels(folder: Path) -> None:
    for model in ("GTR+G", "LG+G"):
        options = ("--tips", 60, "--length", 200, "--indel-rate", 0.05, "--model", model)
        run(emptied(folder), "budwood", "tree", "simulate", *options, "-o", "made")
        sequences = fasta.read(folder / "made/sequences.fasta")
        sequences["fragment"] = next(iter(sequences.values()))[:40]
        _budwood(folder, fasta.write(folder / "input.fasta", sequences), "--tree-out", TREE)


def _budwood(folder: Path, *arguments: object) -> Cost:
    return run(folder, "budwood", "align", *arguments, "-o", ALIGNED, "--threads", 1)


def mafft_auto(bench: Bench, case: Case) -> Result:
    return _mafft(bench, case, "MAFFT-auto", "--auto")


def mafft_linsi(bench: Bench, case: Case) -> Result:
    return _mafft(bench, case, "L-INS-i", "--localpair", "--maxiterate", "1000")


def _mafft(bench: Bench, case: Case, name: str, *options: str) -> Result:
    def align(folder: Path) -> Cost:
        return run(folder, "mafft", *options, "--quiet", case.sequences, stdout=ALIGNED)

    return _once(bench, case, name, align)


def famsa(bench: Bench, case: Case) -> Result:
    def align(folder: Path) -> Cost:
        python = os.environ.get("FAMSA_PYTHON", sys.executable)
        script = Path(__file__).with_name("famsa.py")
        return run(folder, python, "-I", script, case.sequences, stdout=ALIGNED)

    return _once(bench, case, "FAMSA", align)


def pasta(bench: Bench, case: Case, *, once: bool = False) -> Result:
    """On two processes, with its default of three iterations or with one."""

    def align(folder: Path) -> Cost:
        sequences = fasta.read(case.sequences)
        names = {name.translate(_SPELT): name for name in sequences}
        renamed = {new: sequences[old] for new, old in names.items()}
        inputs = ("-i", fasta.write(folder / "input.fasta", renamed), "-d", "dna", "--num-cpus", 2)
        outputs = ("-o", "out", "-j", "pasta", "--temporaries", "tmp")
        cost = run(folder, "run_pasta.py", *inputs, *outputs, *("--iter-limit", 1) * once)
        rows = fasta.read(folder / "out/pasta.marker001.input.aln")
        fasta.write(folder / ALIGNED, {names[name]: row for name, row in rows.items()})
        shutil.copy(folder / "out/pasta.tre", folder / TREE)
        return cost

    return _once(bench, case, "PASTA-one-iteration" if once else "PASTA", align)


def upp(bench: Bench, case: Case, whole: Case) -> Result:
    """Its backbone is PASTA's result on the uncut sequences, less those that were cut."""
    estimate = pasta(bench, whole, once=True).folder

    def add(folder: Path) -> Cost:
        sequences, uncut = fasta.read(case.sequences), fasta.read(whole.sequences)
        cut = {name: row for name, row in sequences.items() if row != uncut[name]}
        rows = {n: row for n, row in fasta.read(estimate / ALIGNED).items() if n not in cut}
        squeezed = fasta.without_empty_columns(rows)
        tree = dendropy.Tree.get(path=estimate / TREE, schema="newick", preserve_underscores=True)
        tree.prune_taxa_with_labels(cut)
        tree.write(path=folder / BACKBONE_TREE, schema="newick", suppress_rooting=True)
        inputs = ("-s", fasta.write(folder / FRAGMENTS, cut), "-t", folder / BACKBONE_TREE)
        options = ("-a", fasta.write(folder / BACKBONE, squeezed), "-m", "dna", "-x", 1)
        cost = run(folder, "run_upp.py", *inputs, *options, "-d", folder, "-p", folder / "tmp")
        (folder / "output_alignment.fasta").rename(folder / ALIGNED)
        shutil.rmtree(folder / "tmp", ignore_errors=True)
        return cost

    return _once(bench, case, "UPP", add)


def _once(
    bench: Bench, case: Case, name: str, action: Callable[[Path], Cost], *, peer: bool = True
) -> Result:
    return bench.once(f"alignment/{case.name}/{name}", action, peer=peer)
