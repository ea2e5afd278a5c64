"""Check the options of `outliers` against each other and against the input."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from budwood.core.choices import OutlierMethod
from budwood.core.errors import InputError, some
from budwood.families.outliers import Settings
from budwood.jobs.options import check_count, check_share
from budwood.jobs.outliers.inputs import Input
from budwood.jobs.tree.root import Outgroup, outgroup_names

_METHODS_OF = {
    "deviations": ("edit", "gaps"),
    "sample_share": ("ensemble", "hmm", "edit"),
    "subset_size": ("ensemble",),
    "trials": ("ensemble", "hmm"),
}


def choose_method(method: OutlierMethod | None, inputs: Sequence[Input]) -> OutlierMethod:
    chosen = method or ("branches" if inputs[0].trees else "majority")
    if unfit := [given.name for given in inputs if bool(given.trees) != (chosen == "branches")]:
        need = "trees, or sequences with --tree" if chosen == "branches" else "sequences alone"
        raise InputError(f"--method {chosen} takes {need}, unlike {some(unfit)}")
    return chosen


def settings_of(method: OutlierMethod, tuning: dict[str, Any]) -> Settings:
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


def spared_names(outgroup: Outgroup, inputs: Sequence[Input]) -> set[str]:
    """Among many files or trees, a name need only be in one."""
    if not outgroup:
        return set()
    names = [name for given in inputs if given.sequences for name in given.sequences.names]
    names += [name for given in inputs for named in given.trees for name in named.tree.tip_names]
    where = inputs[0].name if len(inputs) == 1 else "the input"
    return set(outgroup_names(outgroup, list(dict.fromkeys(names)), where))
