"""Align named sequences, and say what became of each."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import PROTEIN, Alphabet
from budwood.core.choices import AlignmentFormat
from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch
from budwood.core.tree import Tree
from budwood.jobs.align.budget import within_budget
from budwood.jobs.align.request import Request
from budwood.jobs.align.result import AlignResult, Layout
from budwood.jobs.outliers.warn import screen
from budwood.jobs.sequences import Sequences
from budwood.jobs.tree.inputs import absent, load_tree
from budwood.jobs.tree.outputs import fit_for_placement, rounded
from budwood.msa import footprints
from budwood.msa.means import Means
from budwood.msa.pipeline import Aligned, Role, add_to, align_all
from budwood.msa.strangers import find_strangers

_ROLES = ("backbone", "added", "fragment", "long", "empty")
log = logging.getLogger(__name__)


def align_sequences(
    sequences: Sequences,
    request: Request,
    means: Means,
    budget: int,
    *,
    given: Sequences | None = None,
    wants_tree: bool = False,
    format: AlignmentFormat = "fasta",
) -> AlignResult:
    """Align from scratch, or add to a `given` alignment. The work goes in order of names."""
    sequences = sequences.ungapped()
    ordered = sequences.take(sequences.by_name)
    if given is None:
        found = _from_scratch(ordered, request, wants_tree, means, budget)
    else:
        found = _added(given.take(given.by_name), ordered, request, wants_tree, means, budget)
        sequences = given.ungapped() + sequences
    ordered, aligned, alphabet, outliers = found
    _announce(ordered, aligned, outliers)
    row_of = {name: row for row, name in enumerate(ordered.names)}
    kept = sequences.take([at for at, name in enumerate(sequences.names) if name in row_of])
    rows = np.array([row_of[name] for name in kept.names])
    unrelated = {*outliers, *ordered.named(aligned.unrelated)}

    def fate(name: str, text: bytes) -> tuple[str, int, str, str]:
        row = row_of.get(name)
        notes = {
            "reversed": row is not None and aligned.reversed[row],
            "unrelated": name in unrelated,
        }
        role = "dropped" if row is None else _ROLES[aligned.role[row]]
        return name, len(text), role, ", ".join(note for note in notes if notes[note])

    return AlignResult(
        alphabet=alphabet.name,
        format=format,
        fates=list(map(fate, sequences.names, sequences.rows)),
        reversed=kept.named(aligned.reversed[rows]),
        unrelated=[name for name in sequences.names if name in unrelated],
        dropped=absent(sequences.names, row_of),
        tree=None if aligned.tree is None else _with_names(aligned.tree, ordered.names),
        model=str(aligned.model) if aligned.model else None,
        rounds=aligned.rounds,
        layout=Layout(
            kept.turned(aligned.reversed[rows]), rows, aligned.msa, aligned.mask, aligned.match
        ),
    )


def _from_scratch(
    sequences: Sequences, request: Request, wants_tree: bool, means: Means, budget: int
) -> tuple[Sequences, Aligned, Alphabet, list[str]]:
    codes, alphabet = _encoded(sequences, request)
    settings, start = request.settings(alphabet), _start(request, sequences)
    drop, limits = request.drop_outliers, (request.min_length, request.max_length)
    stages = footprints.of_aligning(
        codes, alphabet, settings, limits, request.backbone_size, wants_tree
    )
    means = within_budget(means, stages, len(sequences), alphabet, settings, budget)
    flagged = screen(
        sequences.names, codes, alphabet, drop=drop, seed=request.seed, threads=means.threads
    )
    outliers = sequences.named(flagged)
    if drop and outliers:
        sequences = sequences.take(np.flatnonzero(~flagged).tolist())
        codes = sequences.encoded(alphabet.name)[0]
    start = _with_rows(start, sequences.names)
    aligned = align_all(
        *(codes, alphabet, settings),
        full_lengths=limits,
        backbone_size=request.backbone_size,
        orient=not request.keep_strands,
        start=start,
        wants_tree=wants_tree,
        seed=request.seed,
        means=means.about(codes, alphabet.name, request.identity(settings), start, wants_tree),
    )
    score = next(each.score for each in aligned.rounds if each.kept)
    backbone = np.flatnonzero(aligned.role == Role.BACKBONE)
    strangers = find_strangers(aligned.sequences, backbone, alphabet, score)
    return sequences, replace(aligned, unrelated=aligned.unrelated | strangers), alphabet, outliers


def _added(
    given: Sequences, new: Sequences, request: Request, wants_tree: bool, means: Means, budget: int
) -> tuple[Sequences, Aligned, Alphabet, list[str]]:
    """The outliers are the sequences that the given alignment's ensemble rejects."""
    if shared := sorted({*given.names} & {*new.names}):
        raise InputError(f"{given.source} and {new.source} both have {some(shared)}; rename them")
    msa, given = given.msa(), given.ungapped()
    alphabet = given.encoded(request.alphabet)[1]
    lengths = new.encoded(alphabet.name)[0].lengths
    if alphabet is PROTEIN and not request.alphabet:
        new.refuse_genes()
    settings, start = request.settings(alphabet), _start(request, given)
    start = _with_rows(start, given.names)
    stages = footprints.of_adding(
        np.diff(msa.offsets), msa.width, lengths, alphabet, settings, wants_tree
    )
    means = within_budget(means, stages, len(given) + len(new), alphabet, settings, budget)

    def add(new: Sequences, wants_tree: bool) -> Aligned:
        codes = (given + new).encoded(alphabet.name)[0]
        return add_to(
            *(msa, codes, alphabet, settings),
            orient=not request.keep_strands,
            start=start,
            wants_tree=wants_tree,
            seed=request.seed,
            means=means.about(msa, codes, alphabet.name, request.identity(settings), start),
        )

    log.info("Adding %s sequences to an alignment of %s", f"{len(new):,}", f"{len(given):,}")
    outliers = []
    if request.drop_outliers:
        flagged = add(new, False).unrelated[len(given) :]
        if outliers := new.named(flagged):
            log.warning(
                "dropped, as they show no homology with %s: %s", given.source, some(outliers)
            )
        new = new.take(np.flatnonzero(~flagged).tolist())
    return given + new, add(new, wants_tree), alphabet, outliers


def _encoded(sequences: Sequences, request: Request) -> tuple[Batch, Alphabet]:
    if not any(sequences.rows):
        raise InputError(f"{sequences.source}: every record is empty")
    codes, alphabet = sequences.encoded(request.alphabet)
    log.info("Read %s %s sequences", f"{len(sequences):,}", alphabet.name)
    return codes, alphabet


def _start(request: Request, sequences: Sequences) -> Tree | None:
    if request.start_tree is None:
        return None
    source, tree = load_tree(request.start_tree, "--start-tree")
    tree = replace(tree, labels=["_".join(label.split()) for label in tree.labels])
    wanted = sequences.named(np.array([bool(row) for row in sequences.rows]))
    if missing := absent(wanted, tree.tip_names):
        raise InputError(f"{source} lacks {some(missing)}, which {sequences.source} has")
    return tree


def _with_rows(tree: Tree | None, names: list[str]) -> Tree | None:
    """Prune to the names, and number the tips as they are."""
    if tree is None:
        return None
    number = {name: str(row) for row, name in enumerate(names)}
    tree = tree.keep_tips(np.array([name in number for name in tree.tip_names]))[0]
    labels = zip(tree.labels, tree.row.tolist(), strict=True)
    return replace(tree, labels=["" if tip < 0 else number[name] for name, tip in labels])


def _with_names(tree: Tree, names: list[str]) -> Tree:
    labels = zip(tree.labels, tree.row.tolist(), strict=True)
    tree = replace(tree, labels=["" if tip < 0 else names[int(row)] for row, tip in labels])
    return rounded(fit_for_placement(tree))


def _announce(sequences: Sequences, aligned: Aligned, outliers: list[str]) -> None:
    def named(wanted: NDArray[np.bool_]) -> str:
        return some(sequences.named(wanted))

    low, high = aligned.full_lengths
    if (short := aligned.role == Role.FRAGMENT).any():
        log.info("Added as fragments, with under %s residues: %s", f"{low:,}", named(short))
    if (long := aligned.role == Role.LONG).any():
        log.info("Added as over-long, with over %s residues: %s", f"{high:,}", named(long))
    if (empty := aligned.role == Role.EMPTY).any():
        tips = "; their place in the tree means nothing" if aligned.tree else ""
        log.warning(
            "these are kept, but are empty or have no known letter: %s%s", named(empty), tips
        )
    if aligned.reversed.any():
        log.warning(
            "these were on the other strand, and are turned round: %s", named(aligned.reversed)
        )
    if doubtful := absent(sequences.named(aligned.unrelated), outliers):
        log.warning(
            "these are kept, but show no homology with the others, so their rows are guesses: %s",
            some(doubtful),
        )
    log.info("Aligned %s sequences in %s columns", f"{len(sequences):,}", f"{aligned.msa.width:,}")
