"""Time and memory on unfiltered reads."""

import shutil
from pathlib import Path

from benchmarks.bench import Bench, Result
from benchmarks.labels import read_table
from benchmarks.report import Check, Report, number, table
from benchmarks.shotgun import runs, samples
from benchmarks.shotgun.genomes import READ_LENGTH
from benchmarks.shotgun.references import Reference, gene_spans, reference
from benchmarks.shotgun.samples import Sample

_LEAST_OVERLAP = 60  # Bases of a marker gene that make a read a marker read.
_TIMES = 10


def speed(bench: Bench) -> Report:
    """Whole runs on about a million short reads; a rate leaves out the cost of a run on few."""
    checks, rows = [], []
    for protein in (False, True):
        own = reference(bench, protein=protein, novel=False)
        sample = samples.community(bench, own, long=False)
        count, ours = _count(sample.reads), runs.budwood(bench, own, sample.name, sample.reads)
        rate = (count - runs.FEW) / (
            ours.cost.cpu - runs.few_reads(bench, own, sample.reads).cost.cpu
        )
        peer = (runs.diamond if protein else runs.tipp3)(bench, own, sample)
        name = "DIAMOND" if protein else "TIPP3"
        for program, cost in (("budwood", ours.cost), (name, peer.cost)):
            rows.append((own.name, program, count, cost.cpu, cost.megabytes))
        if protein:
            theirs = count / peer.cost.cpu
            measure, basis = "reads a CPU second, protein markers", f"DIAMOND: {number(theirs)}"
            checks.append(Check(measure, rate, "at least", 2 * theirs, basis))
            checks += [_missed(bench, own, sample, novel=novel) for novel in (False, True)]
        else:
            ratio, basis = peer.cost.cpu / ours.cost.cpu, f"TIPP3: {number(peer.cost.cpu)} s"
            checks.append(Check("whole sample, times TIPP3's speed", ratio, "at least", 100, basis))
            checks.append(
                Check("reads a CPU second, nucleotide markers", rate, "at least", 500_000)
            )
    return Report(checks, [table(("Reference", "Program", "Reads", "CPU s", "Peak MB"), rows)])


def _count(reads: Path) -> int:
    with reads.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) // 4


def _missed(bench: Bench, known: Reference, sample: Sample, *, novel: bool) -> Check:
    """A marker read is found if it is placed on, or hits, a marker that it overlaps."""
    spans, truth = gene_spans(known), set()
    with sample.reads.open() as file:
        for header, _, _, _ in zip(file, file, file, file, strict=True):
            genome, position, _ = header[1:].split(":")
            for marker, (start, stop) in spans[genome].items():
                if start + _LEAST_OVERLAP - READ_LENGTH <= int(position) <= stop - _LEAST_OVERLAP:
                    truth.add((header[1:-1], marker))
    own = reference(bench, protein=True, novel=novel)
    ours = truth - _hits(runs.budwood(bench, own, sample.name, sample.reads))
    lines = (runs.diamond(bench, own, sample).folder / "hits.tsv").read_text().splitlines()
    theirs = truth - {(read, tip.partition("|")[0]) for read, tip in map(str.split, lines)}
    wanted = {read for read, _ in truth}
    missed = [len(wanted - {read for read, _ in truth - lost}) for lost in (ours, theirs)]
    measure = f"marker reads missed, {'novel' if novel else 'known'} genomes"
    return Check(measure, missed[0], "at most", missed[1], f"DIAMOND; of {len(wanted):,}")


def _hits(result: Result) -> set[tuple[str, str]]:
    rows = read_table(result.folder / "out/samples/reads/hits.tsv")
    return {(row["id"], row["marker"]) for row in rows}


def memory(bench: Bench) -> Report:
    """The short reads once, and as ten lanes of one sample."""
    own = reference(bench, protein=False, novel=False)
    sample = samples.community(bench, own, long=False)
    sheet = bench.work / "shotgun/lanes.tsv"
    lanes = [sheet.with_name(f"lane-{lane}.fq") for lane in range(_TIMES)]
    for lane in lanes:
        lane.unlink(missing_ok=True)
        lane.hardlink_to(sample.reads)
    sheet.write_text("sample\tfile\n" + "".join(f"reads\t{lane}\n" for lane in lanes))
    once = runs.budwood(bench, own, sample.name, sample.reads)
    many = runs.budwood(bench, own, "lanes", sample.reads, ("--samples", sheet))
    shutil.rmtree(many.folder / "out")
    count, growth = _count(sample.reads), many.cost.megabytes / once.cost.megabytes
    rows = [(count * n, run.cost.cpu, run.cost.megabytes) for n, run in ((1, once), (_TIMES, many))]
    check = Check("peak memory, for ten times the reads", growth, "at most", 1.1)
    return Report([check], [table(("Reads", "CPU s", "Peak MB"), rows)])
