"""`run_pasta.py`, translated to `budwood.align`."""

import logging
import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count as counting
from math import ceil
from pathlib import Path
from typing import TypeVar

from budwood.core.choices import AlphabetName, Decomposition
from budwood.core.errors import InputError
from budwood.core.limits import available_cores
from budwood.core.memory import PROCESS_BYTES, OverBudgetError
from budwood.dropin.flags import Config, Flags, announce, count, filled, read_config
from budwood.dropin.headers import read_headed
from budwood.dropin.transcript import transcribing
from budwood.jobs.align import align
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.progress import Watcher
from budwood.jobs.tree.score import score

Result = TypeVar("Result")
_ALPHABETS: dict[str, AlphabetName] = {
    "dna": "nucleotide",
    "rna": "nucleotide",
    "protein": "protein",
}
_CUTS: dict[str, Decomposition] = {
    "mincluster": "clades",
    "centroid": "centroid",
    "longest": "longest",
}
_OWN_RULE = "budwood keeps the best round, and stops by --iter-limit and --time-limit"
_STOPPING = (
    *("blind-after-total-time", "blind-after-total-iter"),
    *("blind-after-time-without-imp", "blind-after-iter-without-imp"),
    *("after-blind-time-term-limit", "after-blind-iter-term-limit"),
    *("time-without-imp-limit", "iter-without-imp-limit"),
    *("after-blind-time-without-imp-limit", "after-blind-iter-without-imp-limit"),
)
_ACCEPTING = (
    *("start-tree-search-from-current", "move-to-blind-on-worse-score"),
    *("blind-mode-is-final", "no-blind-mode-is-final"),
    *("return-final-tree-and-alignment", "no-return-final-tree-and-alignment"),
)
log = logging.getLogger(__name__)


def run(words: Sequence[str], progress: Watcher | None) -> None:
    with transcribing() as transcript:
        options = _read_flags(words)
        paths = _output_paths(options)
        headed = read_headed(options.input)
        missing = b"?" if options.missing == "absent" else b""
        job = partial(
            align,
            {name: row.translate(None, missing) for name, row in headed.records.items()},
            alphabet=_ALPHABETS.get(options.datatype),
            keep_strands=True,
            decomposition=_CUTS.get(options.break_strategy),
            subset_size=_subset_size(options, len(headed.records)),
            iterations=_rounds(options),
            time_limit=options.time_limit if options.time_limit > 0 else None,
            start_tree=options.treefile,
            tree=True,
            checkpoint=paths[0],
        )
        result = _within_limits(job, options)
        assert result.tree is not None and result.newick is not None
        scoring = partial(score, result.masked, result.newick, method="ml", model=result.model)
        likelihood = _within_limits(scoring, options).scores[0].log_likelihood
        # UPP finds PASTA's results by these lines.
        log.info("Writing resulting alignment to %s", paths[0])
        log.info("Writing resulting tree to %s", paths[1])
        rows = headed.fasta((name, row.upper()) for name, row in result)
        contents = (rows, headed.newick(result.tree), [f"{likelihood}\n"])
        logs = transcript.messages, transcript.warnings
        write_files(dict(zip(paths, (*contents, *logs), strict=True)))


def _flags() -> Flags:
    flags = Flags("run_pasta.py", "Estimate an alignment and its tree.")
    add = flags.add_argument
    add("settings", nargs="*", type=Path, help="configuration files; flags override them")
    add("-i", "--input", type=Path, help="the sequences")
    add("-d", "--datatype", type=str.lower, choices=_ALPHABETS, help="by default, from the letters")
    add("-t", "--treefile", type=Path, help="a starting tree")
    add("-j", "--job", default="pastajob", help="the prefix of the output files")
    add("-o", "--output-directory", type=Path, help="by default, the folder of the input")
    add("--alignment-suffix", "--alignmentsuffix", help="by default, marker001.INPUT.aln")
    add("--num-cpus", type=count, help="threads; by default, all cores")
    add("--max-mem-mb", type=int, default=0, help="megabytes for each thread, if the job can fit")
    add("--iter-limit", type=int, default=-1, help="rounds of a new tree and a new alignment")
    add("--time-limit", type=float, default=-1, help="seconds in which rounds may start")
    add("--two-phase", action="store_true", help="align once, then make the tree")
    add("--max-subproblem-size", type=int, default=0, help="the most sequences in a subset")
    add("--max-subproblem-frac", type=float, default=0, help="the same, as a share of all")
    add("--break-strategy", type=str.lower, choices=_CUTS, help="where the tree is cut")
    add("--missing", type=str.lower, choices=("ambiguous", "absent"), help="what ? stands for")
    flags.idle("budwood aligns subsets itself", "--aligner", only=["mafft"])
    flags.idle("budwood merges subsets itself", "--merger", only=["opal", "muscle"])
    flags.idle("budwood runs its own ML search", "--tree-estimator", only=["fasttree", "raxml"])
    flags.idle("budwood masks gappy columns by its own rule", "--mask-gappy-sites")
    flags.idle("budwood makes its own first tree", "-a", "--aligned", nargs=0)
    flags.idle("this is the default", "--auto", nargs=0)
    flags.idle("input is always checked", "--untrusted", nargs=0)
    for name in ("--temporaries", "--timesfile"):
        flags.idle("budwood writes no such files", name)
    for names in (("-k", "--keeptemp"), ("--keepalignmenttemps",)):
        flags.idle("budwood writes no such files", *names, nargs=0)
    for name in ("--min-subproblem-size", "--max-subtree-diameter"):
        flags.idle("subsets are bounded by --max-subproblem-size alone", name)
    flags.idle("budwood merges subsets along the tree", "--build-MST", nargs=0)
    for name in _STOPPING:
        flags.idle(_OWN_RULE, f"--{name}")
    for name in _ACCEPTING:
        flags.idle(_OWN_RULE, f"--{name}", nargs=0)
    flags.refuse("run `budwood tree infer --thorough` afterwards", "--raxml-search-after", nargs=0)
    flags.refuse("`budwood outliers` finds such sequences", "--treeshrink-filter", nargs=0)
    flags.refuse("align one locus at a time", "-m", "--multilocus", nargs=0)
    flags.refuse("budwood has no such settings to export", "--exportconfig")
    return flags


def _read_flags(words: Sequence[str]) -> Namespace:
    flags, before = _flags(), []
    unused: Config = {}
    for path in flags.read(words).settings:
        unused |= read_config(path)
        for section in ("commandline", "sate"):
            before += flags.from_config(filled(unused.pop(section, {})), path)
    options = flags.read(words, before)
    if options.input is None:
        raise InputError("give the sequences with -i")
    announce(options, unused)
    return options


def _output_paths(options: Namespace) -> list[Path]:
    """Where a name is taken, number the job as PASTA does: pastajob1, pastajob2 and so on."""
    folder = (options.output_directory or options.input.parent).absolute()
    stem = re.sub(r"\.fast?a?$", "", _safe(options.input.name))
    suffix = options.alignment_suffix or f"marker001.{stem}.aln"
    if "/" in suffix:
        raise InputError(f"--alignment-suffix cannot hold a folder, as {suffix!r} does")
    job = _safe(options.job) or "pastajob"
    endings = suffix, "tre", "score.txt", "out.txt", "err.txt"
    choices = ([folder / f"{job}{copy or ''}.{it}" for it in endings] for copy in counting())
    paths = next(paths for paths in choices if not any(map(Path.exists, paths)))
    check_files(*paths, force=False)
    return paths


def _safe(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name, flags=re.ASCII)


def _subset_size(options: Namespace, sequences: int) -> int | None:
    if not 0 <= options.max_subproblem_frac <= 1:
        raise InputError("--max-subproblem-frac must lie between 0 and 1")
    size = max(options.max_subproblem_size, ceil(options.max_subproblem_frac * sequences))
    return max(size, 2) if size > 0 else None


def _rounds(options: Namespace) -> int | None:
    """In PASTA a negative limit is none, and one of 0 stops before the first round."""
    if options.two_phase or options.time_limit == 0:
        return 0
    return options.iter_limit if options.iter_limit >= 0 else None


def _within_limits(job: Callable[..., Result], options: Namespace) -> Result:
    """In PASTA, --max-mem-mb bounds each Java process and never the run, so it refuses none."""
    threads = options.num_cpus or available_cores()
    if options.memory is None and options.max_mem_mb > 0:
        try:
            return job(threads=threads, memory=PROCESS_BYTES + (threads * options.max_mem_mb << 20))
        except OverBudgetError:
            log.info("notice: ignoring --max-mem-mb: the job needs more; --memory is a firm limit")
    return job(threads=threads, memory=options.memory)
