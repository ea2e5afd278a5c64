"""Profile a simulated community, whose true composition is known."""

import gzip
import json
import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from budwood.core.cleanup import scratch_folder
from budwood.core.output import SEAL, check_output
from budwood.formats.files import FilePath
from budwood.jobs.options import Options, check_count
from budwood.jobs.placing.by_reads import ReadSamples
from budwood.jobs.placing.community import amplicons, sequence_pairs
from budwood.jobs.placing.job import Job
from budwood.jobs.placing.panel import Panel
from budwood.jobs.placing.run import open_means
from budwood.jobs.profile import run_profile
from budwood.jobs.progress import Watcher
from budwood.jobs.references import open_markers, open_reference
from budwood.jobs.results import ProfileResult
from budwood.jobs.samples import name_samples
from budwood.jobs.sources import from_files

SAMPLE = "simulated_gut"
_PAIRS = 3000
log = logging.getLogger(__name__)


class Comparison(NamedTuple):
    genus: str
    truth: float  # Both are shares of the 16S reads.
    estimate: float


@dataclass(frozen=True)
class DemoResult:
    profile: ProfileResult
    genera: tuple[Comparison, ...]  # The true ones first, then any others that were reported.
    off_target: int  # Simulated pairs that are no 16S.


def demo(
    output: FilePath | None = None,
    *,
    threads: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Watcher | None = None,
) -> DemoResult:
    """Simulate reads of species in the embedded reference, and profile them.

    `output` also gets the reads and the truth; without it the result stays in memory.
    """
    check_count("--seed", seed, least=0)
    if output is not None:
        check_output(Path(output), force=force)
    with open_means(threads, None, None, progress) as means, scratch_folder() as scratch:
        reference = open_reference(None, threads=means.workers.threads)
        assert reference.taxonomy is not None
        inserts = amplicons(reference.rows(), reference.taxonomy)
        log.info("Simulating %s read pairs of %d gut species", f"{_PAIRS:,}", len(inserts))
        pairs = sequence_pairs(inserts, _PAIRS, np.random.default_rng(seed))
        species, *mates = zip(*pairs, strict=True)
        files = {
            f"reads/{SAMPLE}_R{side}.fastq.gz": gzip.compress(b"".join(records), 1, mtime=0)
            for side, records in enumerate(mates, 1)
        }
        first, second = (Path(scratch, Path(name).name) for name in files)
        for path, content in zip((first, second), files.values(), strict=True):
            path.write_bytes(content)
        source = replace(from_files([(first, second)]), inputs=list(files))
        truth = Counter(filter(None, species))
        rows = (f"{name}\t{reads}\n" for name, reads in truth.most_common())
        files["truth.tsv"] = "".join(["species\treads\n", *rows]).encode()
        panel = Panel(open_markers(reference))
        job = Job("demo", panel, Options(trim_primers=True), on_disk=output is not None)
        design = ReadSamples([(name_samples([SAMPLE], {})[0], source)])
        result = run_profile(job, means, design, output, force, files)
    genera = Counter(name.split()[0] for name in truth.elements())
    estimates = result.abundances(SAMPLE, "genus")
    names = dict(genera.most_common()) | {name: 0 for name in estimates if name not in genera}
    compared = (Comparison(g, n / truth.total(), estimates.get(g, 0.0)) for g, n in names.items())
    return DemoResult(result, tuple(compared), _PAIRS - truth.total())


def holds_demo(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / SEAL).read_bytes())["command"] == "demo")
    except (OSError, ValueError, KeyError, TypeError):
        return False
