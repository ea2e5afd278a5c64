"""`budwood align` with its defaults, beside its peers. Times are of whole commands."""

from collections.abc import Callable
from functools import cache

from benchmarks import fasta
from benchmarks.alignment import data
from benchmarks.alignment.data import Case
from benchmarks.alignment.programs import (
    budwood,
    budwood_adding,
    famsa,
    mafft_auto,
    mafft_linsi,
    pasta,
    upp,
)
from benchmarks.alignment.scores import Score, beside, in_detail, mean, score
from benchmarks.bench import Bench, Result
from benchmarks.report import Check, Report, slashed, table

_HARDEST = "1000M1-R3"  # One iteration of PASTA takes over 20 minutes a set, so it gets this one.
_SMALL_RRNA = ("ssu-chloroplast", "ssu-eukarya")
_LARGE_FAMILY = 1000
_PASTA = "PASTA, one iteration"


def simulated(bench: Bench) -> Report:
    """1,000 simulated taxa. Error is the mean of missed and false pairs; times include the tree."""
    cases = [data.rose(bench, name) for name in (_HARDEST, "1000M1-R5", "1000M4-R1")]
    scores, checks = _beside_mafft(bench, cases)
    ours, theirs = scores[_HARDEST]["budwood"], score(cases[0], pasta(bench, cases[0], once=True))
    scores[_HARDEST][_PASTA] = theirs
    assert ours.splits is not None and theirs.splits is not None
    checks += [
        Check(f"{_HARDEST}: error, %", ours.error, "at most", theirs.error, _PASTA),
        Check(f"{_HARDEST}: true splits missed, %", ours.splits, "at most", theirs.splits, _PASTA),
        Check(f"{_HARDEST}: times the speed", theirs.cpu / ours.cpu, "at least", 20, _PASTA),
    ]
    rule = "half of MAFFT's error; PASTA's error in alignment and tree, at 20 times its speed"
    return Report(checks, [beside(scores)], rule, [in_detail(scores)])


def extreme(bench: Bench) -> Report:
    """1,000 taxa from INDELible, with so many indels that no program aligns them well."""
    scores, checks = _beside_mafft(bench, [data.indelible(bench)])
    return Report(checks, [beside(scores)], "half of MAFFT's error", [in_detail(scores)])


def _beside_mafft(
    bench: Bench, cases: list[Case]
) -> tuple[dict[str, dict[str, Score]], list[Check]]:
    checks, scores = [], {}
    for case in cases:
        ours = score(case, budwood(bench, case, tree=True))
        mafft = score(case, mafft_auto(bench, case))
        scores[case.name] = {"budwood": ours, "MAFFT auto": mafft}
        half = mafft.error / 2
        checks.append(Check(f"{case.name}: error, %", ours.error, "at most", half, "half MAFFT's"))
    return scores, checks


def ribosomal(bench: Bench) -> Report:
    """Real rRNA aligned by structure, and RNASim. All residues of 16S.E.ALL-990 are scored."""
    checks, scores = [], {}
    for name in (*_SMALL_RRNA, "16S.E.ALL-990", "RNASim"):
        case, peers = data.rna(bench, name), {"MAFFT auto": mafft_auto, "FAMSA": famsa}
        ours = score(case, budwood(bench, case))
        scores[name] = {"budwood": ours}
        for peer, program in peers.items():
            scores[name][peer] = theirs = score(case, program(bench, case))
            checks.append(Check(f"{name}: error, %", ours.error, "under", theirs.error, peer))
        if name in _SMALL_RRNA:
            scores[name]["PASTA"] = theirs = score(case, pasta(bench, case))
            checks.append(
                Check(f"{name}: error, %", ours.error, "at most", theirs.error + 1, "PASTA + 1")
            )
    rule = "less error than MAFFT and FAMSA; at most a point more than PASTA"
    return Report(checks, [beside(scores)], rule, [in_detail(scores)])


def balibase(bench: Bench) -> Report:
    """The odd-numbered sets of BAliBASE 3: means over sets, on core columns."""
    cases = data.proteins(bench, "balibase3/balibase3")
    groups = sorted({_group(case) for case in cases})
    scores = {
        f"RV{group}": _means(
            bench, [it for it in cases if _group(it) == group], "L-INS-i", mafft_linsi
        )
        for group in groups
    }
    scores[f"all {len(cases)}"] = whole = _means(bench, cases, "L-INS-i", mafft_linsi)
    ours, theirs = whole.values()
    checks = [
        Check("missed pairs, %", ours.missed, "at most", theirs.missed + 1, "L-INS-i + 1"),
        Check("times L-INS-i's speed", theirs.cpu / ours.cpu, "at least", 2),
    ]
    rule = "over all sets, at most a point more error than L-INS-i, at twice its speed"
    return Report(checks, [beside(scores, "missed")], rule, [in_detail(scores)])


def families(bench: Bench) -> Report:
    """Every other family of Balifam and HomFam, with 1,000 sequences or more: means over sets."""
    checks, scores = [], {}
    for archive in ("balifam/balifam1000", "balifam/balifam10000", "homfam/homfam"):
        cases = data.proteins(bench, archive)
        cases = [case for case in cases if len(fasta.read(case.sequences)) >= _LARGE_FAMILY]
        name = f"{archive.partition('/')[2]}, {len(cases)} sets"
        scores[name] = _means(bench, cases, "FAMSA", famsa)
        ours, theirs = scores[name].values()
        if "homfam" in archive:  # It marks no core.
            checks.append(Check(f"{name}: error, %", ours.error, "at most", theirs.error, "FAMSA"))
        else:
            checks.append(
                Check(f"{name}: missed pairs, %", ours.missed, "at most", theirs.missed, "FAMSA")
            )
    rows = (
        (name, *(slashed(both) for both in zip(*(it[:4] for it in pair.values()), strict=True)))
        for name, pair in scores.items()
    )
    header = ("budwood / FAMSA", "% missed", "% false", "% identical columns", "CPU s")
    return Report(checks, [table(header, rows)], "no more error than FAMSA")


def fragments(bench: Bench) -> Report:
    """A quarter of 1000M1-R3 cut to fragments. UPP's backbone is PASTA's run on the uncut set."""
    whole = data.rose(bench, _HARDEST)
    case = data.fragmentary(bench, whole)
    result = upp(bench, case, whole)
    stage = score(case, result, insertions_apart=True)
    theirs = stage._replace(cpu=stage.cpu + pasta(bench, whole, once=True).cost.cpu)
    ours = score(case, budwood(bench, case, tree=True))
    adding = score(case, budwood_adding(bench, case, result.folder))
    checks = [
        Check("error, %", ours.error, "at most", theirs.error, "UPP"),
        Check("times the speed of PASTA and UPP", theirs.cpu / ours.cpu, "at least", 20),
        Check("on UPP's backbone: error, %", adding.error, "at most", stage.error, "UPP"),
        Check("on UPP's backbone: times its speed", stage.cpu / adding.cpu, "at least", 20),
    ]
    scores = {
        "from scratch, with PASTA for UPP's backbone": {"budwood": ours, "UPP": theirs},
        "given that backbone (`--add-to`)": {"budwood": adding, "UPP": stage},
    }
    rule = "no more error than UPP, at 20 times the speed"
    return Report(checks, [beside(scores)], rule, [in_detail(scores)])


def _group(case: Case) -> str:
    return case.name[-5:-3]


@cache
def _scored(case: Case, result: Result) -> Score:
    return score(case, result)


def _means(
    bench: Bench, cases: list[Case], peer: str, program: Callable[[Bench, Case], Result]
) -> dict[str, Score]:
    programs = {"budwood": budwood, peer: program}
    return {
        name: mean(_scored(case, run(bench, case)) for case in cases)
        for name, run in programs.items()
    }
