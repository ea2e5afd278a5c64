"""`budwood family classify` beside HMMER and BLAST, in four-fold cross-validation on Pfam."""

import time
from collections.abc import Collection
from pathlib import Path

import numpy as np

import budwood
from benchmarks import fasta
from benchmarks.bench import Bench, Result
from benchmarks.families import peers
from benchmarks.families.folds import LENGTHS, Fold, describe_families, prepare
from benchmarks.families.peers import Call, Calls
from benchmarks.process import Cost, run
from benchmarks.report import Check, Report, slashed, table
from benchmarks.tables import read_table

PRECISION = 0.99
DEFAULT_EVALUE = 0.02
DECOYS = ("near", "far")
OURS, SINGLE, HMMER, OPEN, BLAST = (
    "budwood",
    "budwood, one model a family",
    "hmmsearch",
    "hmmsearch, open filters",
    "blastp",
)


def accuracy(bench: Bench) -> Report:
    """Recall at 99% precision on 253 Pfam families, of whole sequences and fragments."""
    seeds = {name for name, row in describe_families(bench).items() if row["members"] == "seed"}
    checks, recalls, defaults = [], [], []
    for split, folds in prepare(bench).items():
        everything: list[str] = []
        calls: dict[str, Calls] = {}
        for at, fold in enumerate(folds):
            everything += [f"{id}|{at}" for id in fasta.read(fold.queries)]
            for method, found in _run_all(bench, fold).items():
                calls.setdefault(method, {}).update({f"{id}|{at}": it for id, it in found.items()})
        for length in LENGTHS:
            queries = [id for id in everything if id.split("|")[1] == length]
            members = [id for id in queries if _truth(id) not in DECOYS]
            sampled = [id for id in members if peers.blast_takes(id)]
            curated = [id for id in members if _truth(id) in seeds]
            recall = {name: _recall(calls[name], members) for name in (OURS, SINGLE, HMMER, OPEN)}
            hmmer = max(recall[HMMER], recall[OPEN])
            beside, blast = (_recall(calls[name], sampled) for name in (OURS, BLAST))
            strict = [_recall(calls[name], curated) for name in (OURS, HMMER, OPEN)]
            pairs = slashed((beside, blast), ".3f"), slashed((strict[0], max(strict[1:])), ".3f")
            recalls.append((f"{split}, {length}", *recall.values(), *pairs))
            precision, recalled, *shares = _at_default(calls, queries, members)
            decoys = (slashed((100 * it for it in shares[at::2]), ".1f") for at in range(2))
            defaults.append((f"{split}, {length}", precision, recalled, *decoys))
            what = f"recall, {split}, {length}"
            checks += [
                Check(what, recall[OURS], "above", hmmer, "HMMER"),
                Check(f"{what}, BLAST's queries", beside, "above", blast, BLAST),
            ]
        share = (1 - recall[OURS]) / (1 - hmmer)
        checks.append(Check(f"misses over HMMER's, {split}, quarter", share, "at most", 2 / 3))
    first = ["Recall at 99% precision", OURS, "one model a family", HMMER, "open filters"]
    first += ["BLAST's queries: budwood / BLAST", "Curated seeds: budwood / HMMER"]
    second = ["At the default E-value", "Precision", "Recall"]
    second += tuple(f"% of {kind} decoys: budwood / HMMER" for kind in DECOYS)
    rule = "more recall than HMMER and BLAST; on quarters, two thirds of HMMER's misses"
    return Report(checks, [table(first, recalls), table(second, defaults)], rule)


def speed(bench: Bench) -> Report:
    """CPU time on one thread, against 253 families."""
    fold = prepare(bench)["random"][0]
    database, models = _build(bench, fold), peers.hmmbuild(bench, fold, _aligned(bench, fold))
    whole = fasta.read(fold.held_out)
    inputs = {
        "set-up": dict([*whole.items()][:1]),
        "members": whole,
        "quarters": {id: row[len(row) // 4 : len(row) // 2] for id, row in whole.items()},
        "decoys": fasta.read(bench.shared / "data/families/pfam/decoys.fasta.gz"),
    }
    _classify(bench, "speed/compile", database, fold.queries)
    seconds = {}
    for kind, sequences in inputs.items():
        queries = fasta.write(fold.folder / f"{kind}.fasta", sequences)
        ours = _classify(bench, f"speed/budwood-{kind}", database, queries)
        theirs = peers.hmmsearch(bench, f"speed/hmmsearch-{kind}", models, queries)
        seconds[kind] = np.array([ours.cost.cpu, theirs.cost.cpu])
    start, rows, checks = seconds["set-up"], [], []
    for kind, cpu in seconds.items():
        if kind == "set-up":
            rows.append((kind, 1, *cpu, "", ""))
            continue
        rows.append((kind, len(inputs[kind]), *cpu, _ratio(cpu), _ratio(cpu - start)))
        checks.append(Check(f"speed over hmmsearch, {kind}", _ratio(cpu), "at least", 2))
    built = np.array([database.cost.cpu, models.cost.cpu])
    rows.append(("building from alignments", len(fold.training), *built, _ratio(built), ""))
    header = "Whole command", "Count", "budwood, s", "HMMER, s", "Ratio", "Ratio, set-up apart"
    return Report(checks, [table(header, rows)], "the whole command twice as fast as `hmmsearch`")


def _ratio(seconds: np.ndarray) -> float:
    ours, theirs = seconds
    return float(theirs / ours)


def _run_all(bench: Bench, fold: Fold) -> dict[str, Calls]:
    calls = {BLAST: peers.blast(bench, fold)}
    models = peers.hmmbuild(bench, fold, _aligned(bench, fold))
    for method, name, options in ((HMMER, "default", ()), (OPEN, "open", peers.OPEN_FILTERS)):
        found = peers.hmmsearch(
            bench, f"{fold.name}/hmmsearch-{name}", models, fold.queries, *options
        )
        calls[method] = peers.hmmer_calls(found)
    for method, identity in ((OURS, 0.4), (SINGLE, 0)):
        database, name = _build(bench, fold, identity), f"{fold.name}/classify-{identity}"
        found = _classify(bench, name, database, fold.queries, "--evalue", 1e6)
        calls[method] = {
            row["id"]: Call(row["family"], float(row["bit_score"]), float(row["e_value"]))
            for row in read_table(found.folder / "families.tsv")
            if row["family"]
        }
    return calls


def _aligned(bench: Bench, fold: Fold) -> Path:
    """Align as `family build` would. HMMER gets the same rows, so they are kept with the peers."""

    def action(folder: Path) -> Cost:
        cpu, wall = time.process_time(), time.monotonic()
        for path in fold.training:
            budwood.align(path, folder / path.name, threads=1)
        return Cost(time.process_time() - cpu, time.monotonic() - wall, 0)

    return bench.once(f"families/{fold.name}/aligned", action, peer=True).folder


def _build(bench: Bench, fold: Fold, identity: float = 0.4) -> Result:
    alignments = sorted(_aligned(bench, fold).glob("*.fasta"))
    options = "-o", "db", "--identity", identity, "--threads", 1
    return bench.once(
        f"families/{fold.name}/build-{identity}",
        lambda folder: run(folder, "budwood", "family", "build", *alignments, *options),
        peer=False,
    )


def _classify(bench: Bench, name: str, database: Result, queries: Path, *options: object) -> Result:
    arguments = database.folder / "db", queries, "-o", "families.tsv", "--threads", 1, *options
    return bench.once(
        f"families/{name}",
        lambda folder: run(folder, "budwood", "family", "classify", *arguments),
        peer=False,
    )


def _truth(query: str) -> str:
    return query.split("|")[2]


def _recall(calls: Calls, queries: Collection[str]) -> float:
    """Take the best threshold, on bits or on E-values, at which 99% of the calls are right."""
    made = [id for id in queries if id in calls]
    right, most = np.array([calls[id].family == _truth(id) for id in made]), 0
    for doubt in ([-calls[id].bits for id in made], [calls[id].evalue for id in made]):
        level = np.unique(doubt, return_inverse=True)[1]
        correct, called = np.bincount(level, right).cumsum(), np.bincount(level).cumsum()
        most = max(most, correct[correct >= PRECISION * called].max(initial=0))
    return float(most / len(queries))


def _at_default(calls: dict[str, Calls], queries: list[str], members: list[str]) -> list[float]:
    """Return precision, recall and the shares of decoys called; then HMMER's at the same recall."""

    def called(method: str, ids: list[str], limit: float) -> list[str]:
        return [id for id in ids if id in calls[method] and calls[method][id].evalue <= limit]

    def right(method: str, limit: float) -> list[str]:
        return [
            id for id in called(method, members, limit) if calls[method][id].family == _truth(id)
        ]

    correct = len(right(OURS, DEFAULT_EVALUE))
    theirs = sorted(calls[OPEN][id].evalue for id in right(OPEN, np.inf))[:correct][-1]
    decoys = [[id for id in queries if _truth(id) == kind] for kind in DECOYS]
    return [
        correct / len(called(OURS, members, DEFAULT_EVALUE)),
        correct / len(members),
        *(len(called(OURS, ids, DEFAULT_EVALUE)) / len(ids) for ids in decoys),
        *(len(called(OPEN, ids, theirs)) / len(ids) for ids in decoys),
    ]
