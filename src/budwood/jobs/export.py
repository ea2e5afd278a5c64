"""Write a reference for other programs: as a pplacer package, or a QIIME 2 SEPP database."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from budwood import __version__
from budwood.core.alphabet import DNA
from budwood.core.errors import InputError, some
from budwood.core.output import SEAL, check_output, replacing
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.core.tree import Tree
from budwood.formats import packages
from budwood.formats.alignment_writers import Table, check_names, format_alignment
from budwood.formats.archive import write_archive
from budwood.formats.fasta import fasta_pieces
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.formats.packages import CONTENTS, Files, GammaModel
from budwood.inference.rooting import resolve_polytomies
from budwood.jobs.listing import read_listing
from budwood.jobs.options import check_choice, own_threads
from budwood.jobs.outputs import check_files
from budwood.jobs.parts import read_marker
from budwood.jobs.prepared import fit_parts
from budwood.jobs.references import EMBEDDED
from budwood.jobs.store import draft_store
from budwood.likelihood.fit import LENGTH_RANGE, fit
from budwood.likelihood.model import Gamma, Model
from budwood.likelihood.pruning import column_log_likelihoods
from budwood.likelihood.spec import parse_model
from budwood.reference.reference import Reference

Target = Literal["pplacer", "sepp"]
_PPLACER_MATRICES = ("GTR", "LG", "WAG", "JTT")
log = logging.getLogger(__name__)


def export_reference(
    reference: FilePath | None,
    output: FilePath,
    *,
    to: Target | None = None,
    threads: int | None = None,
    force: bool = False,
) -> Path:
    """Export a reference of one marker; None is the embedded one.

    A pplacer package is a folder, or a zip if `output` ends in .zip. A SEPP database is a .qza.
    """
    check_choice("--to", to, Target)
    path = Path(output)
    if reference is not None and path.resolve() == Path(reference).resolve():
        raise InputError(f"{path} is the reference itself; export it to another name")
    to = to or ("sepp" if path.suffix == ".qza" else "pplacer")
    is_packed = to == "sepp" or path.suffix == ".zip"
    if is_packed:
        check_files(path, force=force)
    else:
        check_output(path, [CONTENTS], force=force)
    listing = read_listing(EMBEDDED if reference is None else reference)
    if len(listing.markers) > 1:
        names = some([marker.name for marker in listing.markers])
        raise InputError(f"{listing.name} has the markers {names}; give the folder of one")
    (marker,) = listing.markers
    marker.digests()
    parts, spec = read_marker(listing, marker)
    if to == "sepp" and parts.alphabet is not DNA:
        raise InputError(f"a SEPP database holds DNA, but {listing.name} holds protein")
    check_names(parts.tree.tip_names, "stockholm")  # SEPP passes them through it too.
    with own_threads(threads) as cores:
        fitted, model = _for_pplacer(fit_parts(parts, spec, cores), cores)
    rows = b"".join(fasta_pieces(fitted.tree.tip_names, fitted.alignment, fitted.alphabet.letters))
    if to == "sepp":
        tree = _with_taxa(fitted.tree, fitted.taxonomy) if fitted.taxonomy else fitted.tree
        files = packages.sepp_database(
            rows, f"{format_newick(tree, strict=True)}\n".encode(), model
        )
    else:
        locus = marker.name or parts.marker
        files = _pplacer_files(fitted, rows, model, locus, listing.description)
        files = {f"{path.stem}/{name}" if is_packed else name: it for name, it in files.items()}
    if is_packed:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as aside:
            write_archive(aside, files)
        return path
    with draft_store(path, list(files), force=force) as store:
        for name, content in files.items():
            store.write(name, content)
        store.write_json(SEAL, {"program": "budwood", "version": __version__, "command": "export"})
    return path


def _for_pplacer(reference: Reference, threads: int) -> tuple[Reference, GammaModel]:
    """pplacer needs a binary tree with positive lengths, and knows few models."""
    tree, codes, model = resolve_polytomies(reference.tree), reference.alignment, reference.model
    row_of = {name: row for row, name in enumerate(reference.tree.tip_names)}
    order = [row_of[name] for name in tree.tip_names]
    codes, taxonomy = codes[order], reference.taxonomy
    taxonomy = taxonomy and replace(taxonomy, of_tip=taxonomy.of_tip[order])
    if not (isinstance(model, Model) and _suits_pplacer(model)):
        name = "GTR+FC+G" if model.alphabet is DNA else "LG+G"
        given = f"the model {model}" if isinstance(model, Model) else "partitions"
        log.warning("pplacer cannot take %s, so %s is fitted instead", given, name)
        tree, model = fit(tree, codes, model.alphabet, parse_model(name), threads=threads)
    tree = tree.with_lengths(np.append(np.maximum(tree.length[:-1], LENGTH_RANGE[0]), np.nan))
    assert isinstance(model.variation, Gamma)
    described = GammaModel(
        model.name,
        [rate / model.exchange[-1] for rate in model.exchange],
        model.frequencies.tolist() if model.composition or model.exchange else [],
        model.variation.shape,
        float(column_log_likelihoods(tree, codes, model, threads=threads).sum()),
    )
    return Reference(codes, tree, model, taxonomy), described


def _suits_pplacer(model: Model) -> bool:
    gamma = model.variation
    is_plain = isinstance(gamma, Gamma) and gamma == Gamma(shape=gamma.shape)
    return is_plain and model.name in _PPLACER_MATRICES and (model.invariant, model.scale) == (0, 1)


def _pplacer_files(
    reference: Reference, rows: bytes, model: GammaModel, locus: str, description: str
) -> Files:
    names, text = reference.tree.tip_names, reference.alphabet.decode(reference.alignment)
    table = Table(names, [""] * len(names), [text], np.ones(text.shape[1], np.bool_))
    parts = {
        "aln_fasta": ("alignment.fasta", rows),
        "aln_sto": ("alignment.sto", "".join(format_alignment(table, "stockholm")).encode()),
        "tree": ("tree.nwk", f"{format_newick(reference.tree)}\n".encode()),
    }
    if reference.taxonomy:
        taxa, tips = packages.taxtastic_tables(names, reference.taxonomy)
        parts |= {"taxonomy": ("taxonomy.csv", taxa), "seq_info": ("seq_info.csv", tips)}
    return packages.pplacer_package(parts, model, {"locus": locus, "description": description})


def _with_taxa(tree: Tree, taxonomy: Taxonomy) -> Tree:
    """Name each inner node after the taxa that begin there, as Greengenes' tree does."""
    taxa, (start, stop) = taxonomy.of_tip, tree.tip_span
    run = np.cumsum(taxa != np.roll(taxa, 1, axis=0), axis=0)
    shared = np.where(run[start] == run[stop - 1], taxa[start], NO_TAXON)
    above = np.vstack([shared[tree.parent[:-1]], np.full(len(RANKS), NO_TAXON)])
    labels = [label if row >= 0 else "" for label, row in zip(tree.labels, tree.row, strict=True)]
    fresh = (shared != above) & np.array([*map(bool, taxonomy.names), False])[shared]
    for node in np.flatnonzero(fresh.any(axis=1) & (tree.row < 0)).tolist():
        begun = shared[node, fresh[node]].tolist()
        labels[node] = "; ".join(
            f"{RANKS[taxonomy.rank[t]][0]}__{taxonomy.names[t]}" for t in begun
        )
    return replace(tree, labels=labels)
