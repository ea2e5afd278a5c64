"""KMC, Jellyfish and BCALM 2 on the pooled reads, each on one thread."""

import gzip
from pathlib import Path

from benchmarks.bench import Bench, Result
from benchmarks.binning.data import Experiment
from benchmarks.process import Cost, run


def kmc(bench: Bench, experiment: Experiment, k: int) -> Result:
    """Count everything, as budwood does; KMC's defaults drop singletons and stop at 255."""

    def action(folder: Path) -> Cost:
        options = (f"-k{k}", "-t1", "-m4", "-ci1", "-cs1000000000", "-hp")
        cost = run(folder, "kmc", *options, f"@{_listed(folder, experiment)}", "counts", ".")
        (folder / "counts.kmc_suf").unlink()
        return cost

    return bench.once(f"binning/{experiment.name}/kmc-{k}", action, peer=True)


def jellyfish(bench: Bench, name: str, files: list[Path], k: int) -> Result:
    """Count gzipped reads; leave counts.txt, with a k-mer and its count on each line."""

    def action(folder: Path) -> Cost:
        reads = folder / "reads.fastq"
        reads.write_bytes(b"".join(gzip.decompress(path.read_bytes()) for path in files))
        cost = run(folder, "jellyfish", "count", "-C", "-m", k, "-s", "2M", "-t", 1, reads)
        reads.unlink()
        run(folder, "jellyfish", "dump", "-c", "mer_counts.jf", stdout="counts.txt")
        (folder / "mer_counts.jf").unlink()
        return cost

    return bench.once(f"binning/{name}/jellyfish-{k}", action, peer=True)


def bcalm(bench: Bench, experiment: Experiment) -> Result:
    """With its default of dropping singletons, which is its faster way."""

    def action(folder: Path) -> Cost:
        options = ("-kmer-size", 31, "-nb-cores", 1, "-max-memory", 4000, "-verbose", 0)
        return run(folder, "bcalm", "-in", _listed(folder, experiment), "-out", "graph", *options)

    return bench.once(f"binning/{experiment.name}/bcalm", action, peer=True)


def _listed(folder: Path, experiment: Experiment) -> Path:
    listing = folder / "files.txt"
    listing.write_text("".join(f"{path}\n" for path in experiment.files))
    return listing
