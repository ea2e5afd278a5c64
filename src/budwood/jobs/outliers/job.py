"""Read, judge each set, and write."""

import logging
from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from budwood.core.choices import AlphabetName, OutlierMethod
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch
from budwood.core.workers import ordered_map
from budwood.families.outliers import Settings, Verdict, find_long_branches, find_outliers
from budwood.formats.files import FilePath, naming
from budwood.jobs.options import check_choice, check_count, check_share, own_threads
from budwood.jobs.outliers.cleaning import cleaned_paths, cleaned_text
from budwood.jobs.outliers.inputs import Data, Input, is_file, load_inputs, sources_of
from budwood.jobs.outliers.result import UNITS, JudgedSet, OutliersResult
from budwood.jobs.tree.inputs import NamedTree, TreeSource
from budwood.jobs.tree.outputs import check_files, report_page, write_files
from budwood.jobs.tree.root import Outgroup, outgroup_names

_METHODS_OF = {
    "deviations": ("edit", "gaps"),
    "sample_share": ("ensemble", "hmm", "edit"),
    "subset_size": ("ensemble",),
    "trials": ("ensemble", "hmm"),
}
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
    seed: int = 0,
    force: bool = False,
) -> OutliersResult:
    """Find the sequences that are not homologous to the majority, or the tips on long branches.

    `data` is a file, a list of files, records or trees; each file or tree is judged by itself.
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
    check_files(output, report, force=force)
    sources = sources_of(data)
    inputs = load_inputs(sources, tree)
    settings = _settings(_method(method, inputs), tuning)
    paths = cleaned_paths(cleaned, inputs) if cleaned is not None else []
    _check_outputs([output, report], paths, [*sources, tree], force)
    spared = _outgroup(outgroup, inputs)

    with own_threads(threads) as workers:
        across = min(workers, len(inputs))

        def judge(given: Input) -> list[JudgedSet]:
            if given.trees:
                return [_judge_tree(given, named, spared, threshold) for named in given.trees]
            return [_judge_sequences(given, spared, alphabet, settings, seed, workers // across)]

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


def _method(method: OutlierMethod | None, inputs: Sequence[Input]) -> OutlierMethod:
    chosen = method or ("branches" if inputs[0].trees else "majority")
    if unfit := [given.name for given in inputs if bool(given.trees) != (chosen == "branches")]:
        need = "trees, or sequences with --tree" if chosen == "branches" else "sequences alone"
        raise InputError(f"--method {chosen} takes {need}, unlike {some(unfit)}")
    return chosen


def _settings(method: OutlierMethod, tuning: dict[str, Any]) -> Settings:
    given = {name: value for name, value in tuning.items() if value is not None}
    for name, value in given.items():
        option = f"--{name.replace('_', '-')}"
        if method not in _METHODS_OF.get(name, (method,)):
            raise InputError(f"{option} goes with --method {' or '.join(_METHODS_OF[name])}")
        if not isfinite(value):
            raise InputError(f"{option} must be a finite number, not {value!r}")
        if name != "threshold" and value <= 0:
            raise InputError(f"{option} must be above 0, not {value!r}")
    if {"threshold", "deviations"} <= given.keys():
        raise InputError("give either --threshold or --deviations, not both")
    check_share("--sample-share", tuning["sample_share"])
    check_count("--subset-size", tuning["subset_size"])
    check_count("--trials", tuning["trials"])
    return Settings(method, exact_scores=True, **given)


def _check_outputs(
    named: list[FilePath | None], cleaned: list[Path], sources: list[Any], force: bool
) -> None:
    read = {Path(source).resolve() for source in sources if is_file(source)}
    for path in (*named, *cleaned):
        if path is not None and Path(path).is_file() and Path(path).resolve() in read:
            raise InputError(f"{path} is an input, and will not be replaced")
    for path in cleaned:
        check_files(*named, path, force=force)


def _outgroup(outgroup: Outgroup, inputs: Sequence[Input]) -> set[str]:
    """Among many files or trees, a name need only be in one."""
    if not outgroup:
        return set()
    names = [name for given in inputs if given.sequences for name in given.sequences.names]
    names += [name for given in inputs for named in given.trees for name in named.tree.tip_names]
    where = inputs[0].name if len(inputs) == 1 else "the input"
    return set(outgroup_names(outgroup, list(dict.fromkeys(names)), where))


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
