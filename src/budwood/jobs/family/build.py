"""Build a database of protein families."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from budwood import __version__
from budwood.core.allowance import Allowance
from budwood.core.alphabet import PROTEIN
from budwood.core.checkpoints import Checkpoints, fingerprint
from budwood.core.memory import PROCESS_BYTES, Memory, memory_budget
from budwood.core.workers import ordered_map
from budwood.families.estimates import substitution
from budwood.families.library import Nest, build_library
from budwood.families.models import Splitting, memory_of_nesting, nested_models
from budwood.families.outliers import memory_of_judging
from budwood.formats.files import FilePath, naming
from budwood.inference.footprints import on_one_thread
from budwood.jobs.family.database import FILES, Database, FamilyInfo, save
from budwood.jobs.family.inputs import Families, Members, each_family, stamps_of
from budwood.jobs.options import check_count, check_share, own_threads
from budwood.jobs.outliers.warn import screen
from budwood.jobs.resuming import Journal
from budwood.jobs.store import draft_store
from budwood.msa.footprints import of_aligning
from budwood.msa.pasta import Settings
from budwood.msa.pipeline import align_all

_USUAL = Splitting()
_ALIGNED_A_LINE, _UNALIGNED_A_LINE = 1000, 50
_COPIES = 2.6  # Of the models, while they are joined and the screen is made.
log = logging.getLogger(__name__)


def build(
    families: Families,
    output: FilePath | None = None,
    *,
    subset_size: int = _USUAL.size,
    subset_share: float = _USUAL.share,
    identity: float = _USUAL.identity,
    drop_outliers: bool = False,
    threads: int | None = None,
    memory: Memory = None,
    seed: int = 0,
    force: bool = False,
) -> Database:
    """Turn each family into a nested ensemble of profile HMMs.

    `families` are files or folders, or a mapping from each family's name to its file or records.
    A subset is split while it has more than `subset_size` sequences, more than `subset_share` of
    its family, and a mean pairwise identity below `identity`. Outliers are warned of in families
    that need aligning; `drop_outliers` seeks them in all, and leaves them out.
    """
    check_count("--subset-size", subset_size)
    check_share("--subset-share", subset_share)
    check_share("--identity", identity)
    check_count("--seed", seed, least=0)
    splitting = Splitting(int(subset_size), float(subset_share), float(identity))
    allowance, stamps = Allowance(memory_budget(memory), PROCESS_BYTES), stamps_of(families)
    key = fingerprint("family build", stamps, splitting, bool(drop_outliers), int(seed))
    with (
        own_threads(threads) as cores,
        draft_store(output, FILES, force=force, resumable=True) as store,
    ):
        sources: dict[str, None] = {}
        files, models = len(stamps or ()), 0.0
        members = _aligned_first(each_family(families), files, sources, allowance)
        job = partial(_model, splitting, drop_outliers, seed, allowance)
        journal, built = Journal(Checkpoints(store.folder if stamps else None, key)), []
        for info, nest in journal.map(lambda rest: ordered_map(job, rest, cores), members):
            built.append((info, nest))
            models += (size := _COPIES * nest.nbytes)
            purpose = f"the models of the first {len(built):,} families"
            allowance.hold(size, purpose, _ahead(models, len(built), files))
        built.sort(key=_by_name)
        library = build_library([nest for _, nest in built], substitution(PROTEIN)[0])
        database = Database([info for info, _ in built], library)
        counts = {
            "families": len(database),
            "sequences": sum(info.sequences for info in database.families),
            "models": len(database.library.prior),
        }
        if store.folder:
            options = dict(zip(("subset_size", "subset_share", "identity"), splitting, strict=True))
            about = {"program": "budwood", "version": __version__, "command": "family build"}
            others = {"drop_outliers": bool(drop_outliers), "seed": int(seed)}
            given = {"options": options | others, "inputs": list(sources)}
            save(database, store.folder, about | given | counts)
    log.info("Built %s", ", ".join(f"{what}: {count:,}" for what, count in counts.items()))
    return replace(database, folder=None if output is None else Path(output).absolute())


def _aligned_first(
    families: Iterable[Members], files: int, sources: dict[str, None], allowance: Allowance
) -> Iterator[Members]:
    """Hold back what needs aligning, so that a bad file is found before the slow work."""
    waiting, held = [], 0
    for count, members in enumerate(families, 1):
        sources[members.source] = None
        if members.alignment is None:
            waiting.append(members)
            held += (size := len(members.codes.data) + 100 * len(members.names))
            purpose = f"holding {len(waiting):,} unaligned families"
            allowance.hold(size, purpose, _ahead(held, count, files))
        else:
            yield members
        if count % _ALIGNED_A_LINE == 0:
            log.info("Read %s families", f"{count:,}")
    for done, members in enumerate(waiting):
        if done % _UNALIGNED_A_LINE == 0:
            log.info("Aligning family %s of %s", f"{done + 1:,}", f"{len(waiting):,}")
        yield members


def _ahead(size: float, done: int, files: int) -> float:
    """Guess what the other families take; where files hold several, as much again."""
    return size * (files / done - 1 if done <= files else 1)


def _model(
    splitting: Splitting, drop: bool, seed: int, allowance: Allowance, members: Members
) -> tuple[FamilyInfo, Nest]:
    codes, rows = members.codes, len(members.codes)
    width = (
        2 * int(codes.lengths.max()) if members.alignment is None else members.alignment.shape[1]
    )
    needs: list[float] = [memory_of_nesting(rows, width)]
    if drop or members.alignment is None:
        needs.append(memory_of_judging(len(codes.data), rows))
    if members.alignment is None:
        stages = of_aligning(codes, PROTEIN, Settings(), (None, None), None, False)
        needs.append(on_one_thread(stages))
    with allowance.lend(int(max(needs)), f"building the family {members.about.family!r}"):
        return _nest(splitting, drop, seed, members)


def _nest(splitting: Splitting, drop: bool, seed: int, members: Members) -> tuple[FamilyInfo, Nest]:
    about, source, names, codes, alignment = members
    where = f"{source}: family {about.family!r}"
    if drop or alignment is None:  # The search costs little beside aligning, but not beside models.
        strays = screen(names, codes, PROTEIN, drop=drop, seed=seed, threads=1, where=where)
        kept = np.flatnonzero(~(strays & drop))
        codes, alignment = codes.take(kept), None if alignment is None else alignment[kept]
    with naming(where):
        if alignment is None:
            alignment = align_all(codes, PROTEIN, seed=seed).msa.rows(codes.data)
        nest = nested_models(alignment, splitting)
    sizes = len(codes), nest.models[0].length, len(nest.models)
    return FamilyInfo(about.family, about.name, about.clan, *sizes, about.description), nest


def _by_name(built: tuple[FamilyInfo, Nest]) -> str:
    return built[0].family
