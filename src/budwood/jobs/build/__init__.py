"""Build a reference from sequences."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from budwood import __version__
from budwood.core.errors import InputError, some
from budwood.core.memory import Memory, memory_budget
from budwood.core.output import SEAL, check_output
from budwood.formats.files import FilePath, describe
from budwood.formats.names import folder_names
from budwood.formats.table import format_rows
from budwood.jobs.build import checks, inputs
from budwood.jobs.build.assembling import Assembly
from budwood.jobs.build.budget import threads_for_build
from budwood.jobs.build.checks import Expectation, Finding
from budwood.jobs.build.gathering import Request, gather
from budwood.jobs.build.inputs import Gene, MarkerSources
from budwood.jobs.build.marker import Choices, TreeMethod
from budwood.jobs.build.result import BuildResult
from budwood.jobs.build.writing import ACCURACY, CHECKS, Title, marker_files
from budwood.jobs.listing import LISTING, Listing, read_listing
from budwood.jobs.options import check_choice, check_count, own_threads
from budwood.jobs.parts import Lineages, marker_by_content
from budwood.jobs.report import write_report
from budwood.jobs.results import REPORT
from budwood.jobs.sources import is_path
from budwood.jobs.store import Store, draft_store
from budwood.jobs.tree.budget import check_sizes
from budwood.jobs.tree.root import Outgroup, outgroup_names

__all__ = ["BuildResult", "build"]

_MANY_MARKERS = 4  # Their chance errors average out, so each needs less work.
_WARNINGS = {
    ("empty", "dropped"): "empty, and left out",
    ("reversed", "turned"): "reversed, and turned round",
    ("reversed", "kept"): "reversed in the given alignment; --realign turns them round",
    ("unrelated", "kept"): "unrelated to the others, yet kept; --drop-outliers leaves them out",
    ("unrelated", "dropped"): "unrelated to the others, and left out",
    ("mislabelled", "kept"): "at odds with their place in the tree, yet kept as labelled",
    ("mislabelled", "relabelled"): "at odds with their place in the tree, and relabelled",
}
log = logging.getLogger(__name__)


def build(
    sequences: MarkerSources,
    output: FilePath,
    *,
    taxonomy: Lineages | None = None,
    taxdump: FilePath | None = None,
    tree: FilePath | None = None,
    model: FilePath | None = None,
    genomes: FilePath | None = None,
    add: FilePath | None = None,
    realign: bool = False,
    tree_method: TreeMethod = "free",
    outgroup: Outgroup = (),
    drop_outliers: bool = False,
    keep_labels: bool = False,
    thorough: bool = False,
    name: str | None = None,
    description: str | None = None,
    single_copy: bool | None = None,
    index: bool = True,
    threads: int | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> BuildResult:
    """Align each marker, infer its tree, check and calibrate its labels, and index it.

    `sequences` is a file or records of one marker, a list of files, or a mapping from markers'
    names to either. The other arguments are the options of `budwood build`.
    """
    check_choice("--tree-method", tree_method, TreeMethod)
    check_count("--seed", seed, least=0)
    if taxdump is not None and taxonomy is None:
        raise InputError("--taxdump needs --taxonomy: a table of sequences and their taxids")
    if tree is not None and (add is not None or outgroup):
        raise InputError("a given --tree is used as it is, so not with --add or --outgroup")
    if tree_method == "taxonomy" and (tree is not None or add is not None):
        raise InputError("--tree-method taxonomy makes a new tree, so not with --tree or --add")
    folder, budget = Path(output), memory_budget(memory)
    check_output(folder, [LISTING], force=force)
    sources, base = inputs.by_marker(sequences), None if add is None else read_listing(add)
    for source in sources.values():
        check_sizes(budget, source)
    request = Request(sources, taxonomy, taxdump, tree, model, genomes, base, realign)
    with own_threads(threads) as cores:
        genes = gather(request, cores)
        genes = genes if base else _with_16s_named(genes)
        if genes[0].lineages is None:
            if tree_method == "taxonomy":
                raise InputError("--tree-method taxonomy needs lineages; give --taxonomy")
            log.warning("no lineages were given, so reads will be placed but not labelled")
        cores = threads_for_build(genes, index, cores, budget)
        every = sorted({each for gene in genes for each in gene.names})
        rooted_on = tuple(outgroup_names(outgroup, every, "the sequences"))
        quick = len(genes) >= _MANY_MARKERS and not thorough
        choices = Choices(tree_method, rooted_on, drop_outliers, keep_labels, quick, seed)
        title = _title(folder, genes, base, name, description, single_copy)
        given = [*sources.values(), taxonomy, taxdump, tree, genomes, add]
        files = [describe(each) for each in given if is_path(each) and str(each)[-1] != ";"]
        result = _write(Assembly(title, choices, index, genes), folder, files, cores, force)
    _announce(result)
    return result


def _with_16s_named(genes: list[Gene]) -> list[Gene]:
    """Whatever its file is called: by this name, `profile` knows to look for primers."""
    gene = genes[0]
    name = marker_by_content(len(gene.names), gene.codes.__getitem__, gene.alphabet)
    return [replace(gene, name=name)] if len(genes) == 1 and name == "16S" else genes


def _title(
    folder: Path,
    genes: Sequence[Gene],
    base: Listing | None,
    name: str | None,
    description: str | None,
    single_copy: bool | None,
) -> Title:
    if single_copy is None:
        single_copy = base.single_copy if base else len(genes) > 1
    if description is None:
        description = base.description if base else ""
    return Title(name or folder.resolve().name, description, single_copy)


def _write(
    assembly: Assembly, folder: Path, sources: list[str], threads: int, force: bool
) -> BuildResult:
    genes, title = assembly.genes, assembly.title
    names, is_many = [gene.name for gene in genes], len(genes) > 1
    homes = [f"markers/{name}/" for name in folder_names(names)] if is_many else [""]
    own = marker_files(labelled=genes[0].lineages is not None, indexed=assembly.indexed)
    files = [home + name for home in homes for name in own]
    files += [CHECKS, ACCURACY, LISTING] if is_many else []
    files.append(REPORT)
    with draft_store(folder, files, force=force, resumable=True) as store:
        summaries = assembly.run([store.within(home) for home in homes], threads)
        findings = [e for home in homes for e in checks.read_findings(store.path(home + CHECKS))]
        accuracy = [e for at in homes for e in checks.read_expectations(store.path(at + ACCURACY))]
        homes = [home.rstrip("/") for home in homes]
        if is_many:
            store.write(CHECKS, format_rows([Finding._fields, *findings]))
            store.write(ACCURACY, format_rows([Expectation._fields, *accuracy]))
            store.write_json(LISTING, title.listing() | {"markers": homes})
        markers = [
            {"name": name, "folder": home} | summary
            for name, home, summary in zip(names, homes, summaries, strict=True)
        ]
        store.write_json(SEAL, _record(assembly, store, sources) | {"markers": markers})
        write_report(store, threads)
    tips = {name: summary["tips"] for name, summary in zip(names, summaries, strict=True)}
    return BuildResult(folder.absolute(), tips, findings, accuracy)


def _record(assembly: Assembly, store: Store, sources: list[str]) -> dict[str, Any]:
    checksum = read_listing(str(store.folder)).checksum()
    return {
        "program": "budwood",
        "version": __version__,
        "command": "build",
        "options": asdict(assembly.choices),
        "reference": assembly.title._asdict() | {"checksum": checksum},
        "inputs": sources,
    }


def _announce(result: BuildResult) -> None:
    for kind, text in _WARNINGS.items():
        if found := [each.id for each in result.findings if (each.check, each.action) == kind]:
            log.warning("sequences %s: %s; see %s", text, some(dict.fromkeys(found)), CHECKS)
    if copies := sum(each.check == "duplicate" for each in result.findings):
        log.info("%s sequences are copies of others, and are kept", f"{copies:,}")
    for line in checks.accuracy_lines(result.accuracy):
        log.info("%s", line)
