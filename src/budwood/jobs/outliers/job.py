"""Read, judge each set, and write."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from budwood.core.allowance import Allowance
from budwood.core.choices import AlphabetName, OutlierMethod
from budwood.core.errors import some
from budwood.core.memory import PROCESS_BYTES, Memory, memory_budget
from budwood.core.sequences import Batch
from budwood.core.workers import ordered_map
from budwood.families.outliers import (
    Settings,
    Verdict,
    find_long_branches,
    find_outliers,
    memory_of_judging,
)
from budwood.formats.families import is_stockholm
from budwood.formats.files import FilePath, naming
from budwood.jobs.options import check_choice, check_count, own_threads
from budwood.jobs.outliers.cleaning import cleaned_paths, cleaned_text
from budwood.jobs.outliers.inputs import (
    Data,
    Input,
    is_file,
    load_inputs,
    sources_of,
    without_folders,
)
from budwood.jobs.outliers.options import choose_method, settings_of, spared_names
from budwood.jobs.outliers.result import UNITS, JudgedSet, OutliersResult
from budwood.jobs.outputs import check_files, protect_inputs, write_files
from budwood.jobs.report_page import report_page
from budwood.jobs.tree.budget import check_sizes
from budwood.jobs.tree.inputs import NamedTree, TreeSource
from budwood.jobs.tree.root import Outgroup

_BYTES_A_LETTER, _BYTES_A_NAME = 3, 800  # Of the input, with its results.
log = logging.getLogger(__name__)


def outliers(
    data: Data,
    output: FilePath | None = None,
    *,
    method: OutlierMethod | None = None,
    tree: TreeSource | None = None,
    outgroup: Outgroup = (),
    threshold: float | None = None,
    deviations: float | None = None,
    sample_share: float | None = None,
    subset_size: int | None = None,
    trials: int | None = None,
    alphabet: AlphabetName | None = None,
    cleaned: FilePath | None = None,
    report: FilePath | None = None,
    threads: int | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> OutliersResult:
    """Find the sequences that are not homologous to the majority, or the tips on long branches.

    `data` is files, folders, records or trees; each file, family or tree is judged by itself.
    `cleaned` receives the input without its outliers: a file, or a folder for several inputs.
    """
    tuning = {
        "threshold": threshold,
        "deviations": deviations,
        "sample_share": sample_share,
        "subset_size": subset_size,
        "trials": trials,
    }
    check_choice("--method", method, OutlierMethod)
    check_choice("--alphabet", alphabet, AlphabetName)
    check_count("--seed", seed, least=0)
    check_files(output, report, force=force)
    given_sources = sources_of(data)
    from_folder = any(Path(source).is_dir() for source in filter(is_file, given_sources))
    sources = without_folders(given_sources)
    budget = memory_budget(memory)
    allowance = Allowance(budget, PROCESS_BYTES)
    inputs = _load_within(sources, tree, budget, allowance)
    settings = settings_of(choose_method(method, inputs), tuning)
    paths = cleaned_paths(cleaned, inputs, from_folder) if cleaned is not None else []
    protect_inputs([output, report, *paths], filter(is_file, [*sources, tree]))
    for path in paths:
        check_files(output, report, path, force=force)
    spared = spared_names(outgroup, inputs)

    with own_threads(threads) as workers:
        across = min(workers, len(inputs))

        def judge(given: Input) -> list[JudgedSet]:
            if given.trees:
                return [_judge_tree(given, named, spared, threshold) for named in given.trees]
            letters = given.letters if settings.method == "gaps" else given.residues
            need = memory_of_judging(letters, given.size, settings)
            with allowance.lend(need, f"judging {given.name}"):
                own = workers // across
                return [_judge_sequences(given, spared, alphabet, settings, seed, own)]

        found = [[*map(_announced, sets)] for sets in ordered_map(judge, inputs, across)]
    result = OutliersResult(settings.method, [judged for sets in found for judged in sets])

    contents: dict[Any, Any] = {output: [result.tsv]} if output is not None else {}
    if report is not None:
        options = {"method": settings.method, "outgroup": sorted(spared), "seed": seed} | tuning
        contents[report] = [_report(result, inputs, options)]
    for given, sets, path in zip(inputs, found, paths, strict=False):
        contents[path] = cleaned_text(given, sets, path)
    write_files(contents)
    return result


def _load_within(
    sources: list[Any], tree: TreeSource | None, budget: int, allowance: Allowance
) -> list[Input]:
    for source in filter(is_file, sources):
        if not is_stockholm(source):  # That is read a family at a time.
            check_sizes(budget, source)
    inputs, held = [], 0
    for given in load_inputs(sources, tree):
        inputs.append(given)
        held += (size := _BYTES_A_LETTER * given.letters + _BYTES_A_NAME * given.size)
        others = held if given.family else held * max(len(sources) / len(inputs) - 1, 0)
        ahead = others + memory_of_judging(given.residues, given.size)
        allowance.hold(size, f"reading the input as far as {given.name}", ahead)
    allowance.hold(0, "the input")  # No more lies ahead.
    return inputs


def _judge_sequences(
    given: Input,
    spared: set[str],
    alphabet_name: AlphabetName | None,
    settings: Settings,
    seed: int,
    threads: int,
) -> JudgedSet:
    sequences = given.sequences
    assert sequences is not None
    codes, alphabet = sequences.ungapped().encoded(alphabet_name)
    judged = Batch.join(sequences.rows).encode(alphabet) if settings.method == "gaps" else codes
    with naming(given.name):
        verdict = find_outliers(judged, alphabet, settings, seed=seed, threads=threads)
    verdict = _of_a_minority(verdict.sparing(np.isin(sequences.names, list(spared))))
    return JudgedSet(given.name, sequences.names, codes.lengths.tolist(), verdict)


def _judge_tree(
    given: Input, named: NamedTree, spared: set[str], threshold: float | None
) -> JudgedSet:
    tree, names = named.tree.with_lengths(named.tree.length.clip(min=0)), named.tree.tip_names
    verdict = _of_a_minority(find_long_branches(tree, np.isin(names, list(spared)), threshold))
    if given.sequences is None:
        return JudgedSet(named.name, names, None, verdict)
    tip = {name: row for row, name in enumerate(names)}
    rows = np.array([tip[name] for name in given.sequences.names])
    lengths = [len(row) for row in given.sequences.ungapped().rows]
    return JudgedSet(given.name, given.sequences.names, lengths, verdict.take(rows))


def _of_a_minority(verdict: Verdict) -> Verdict:
    if 2 * verdict.outlier.sum() < len(verdict.outlier):
        return verdict
    return verdict.withheld(f"no majority ({verdict.outlier.mean():.0%} would be outliers)")


def _announced(judged: JudgedSet) -> JudgedSet:
    if judged.undecided:
        log.warning("%s: not judged: %s", judged.name, judged.undecided)
    else:
        count = len(judged.outliers)
        found = f"{count:,} outlier{'s' * (count != 1)} among {len(judged.ids):,}"
        log.info("%s: %s", judged.name, f"{found} ({some(judged.outliers)})" if count else found)
    return judged


def _report(result: OutliersResult, inputs: Sequence[Input], options: dict[str, Any]) -> str:
    sets = [
        {
            "name": judged.name,
            "sequences": len(judged.ids),
            "outliers": len(judged.outliers),
            "undecided": judged.undecided,
        }
        for judged in result.sets
    ]
    unit = UNITS[result.method]
    facts = {"unit": unit, "low_is_outlying": unit == "bits", "sets": sets}
    names = [given.name for given in inputs]
    return report_page("outliers", names, options, facts, {"outliers.tsv": result.tsv})
