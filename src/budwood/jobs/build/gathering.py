"""Turn the arguments of `build` into markers that agree with their tree and lineages."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from budwood.core.errors import InputError
from budwood.core.taxonomy import Lineage
from budwood.formats.files import FilePath, describe
from budwood.jobs.build import inputs
from budwood.jobs.build.extending import extend, stored_genes
from budwood.jobs.build.from_genomes import by_genome, find_genes, list_genomes
from budwood.jobs.build.inputs import Gene
from budwood.jobs.listing import Listing, read_listing
from budwood.jobs.parts import Faults, Lineages, load_tree, name_of, refuse_faults, taxonomy_of
from budwood.jobs.sources import Records, is_path
from budwood.likelihood.partition_spec import resolve_reference_model, with_free_lengths

log = logging.getLogger(__name__)


class Request(NamedTuple):
    sources: Mapping[str, FilePath | Records]  # By marker.
    taxonomy: Lineages | None
    taxdump: FilePath | None
    tree: FilePath | None
    model: FilePath | None
    genomes: FilePath | None
    base: Listing | None
    realign: bool


def gather(request: Request, threads: int) -> list[Gene]:
    stored = stored_genes(request.base) if request.base else []
    tree = None if request.tree is None else load_tree(request.tree)
    spec = None if request.model is None else resolve_reference_model(request.model)
    genes = _read_sources(request)
    genomes = {} if request.genomes is None else list_genomes(request.genomes)
    names = {gene.source: gene.names for gene in genes}
    if request.genomes is not None:
        names = {describe(request.genomes): list(genomes)}

    faults = inputs.faults_with_tree(names, *tree) if tree else {}
    lineages: Mapping[str, Lineage] | None = None
    if request.taxonomy is not None:
        wanted = {name for each in [*names.values(), *(g.names for g in stored)] for name in each}
        wanted |= {inputs.stem(path) for path in genomes.values()}
        lineages, lost = inputs.read_taxonomy(request.taxonomy, request.taxdump, wanted)
        faults |= lost
    if genomes:
        lineages = None if lineages is None else by_genome(lineages, genomes)
        refuse_faults(faults | _genome_faults(request, genes, genomes, lineages))
        genes = find_genes(genes or stored, genomes, threads, least=1 if stored else 2)
    if lineages is not None:
        genes = [replace(gene, lineages=lineages) for gene in genes]
        stored = [replace(gene, lineages=gene.lineages or lineages) for gene in stored]
    if stored:
        genes = extend(stored, genes)
    if spec is not None:
        # One tree's lengths cannot suit several markers.
        spec = with_free_lengths(spec) if len(genes) > 1 else spec
        genes = [replace(gene, spec=spec) for gene in genes]
    refuse_faults(faults | inputs.find_faults(genes, request.taxonomy))
    if genes[0].lineages is not None:
        _check_spelling(genes, name_of(request.taxonomy, "the lineages"))
    if tree:
        genes = [replace(gene, tree=inputs.tree_of(gene.names, tree[0])) for gene in genes]
    return genes


def _check_spelling(genes: list[Gene], source: str) -> None:
    """All markers together, since a profile joins their taxa by name."""
    taxonomy_of((gene.lineages[it] for gene in genes if gene.lineages for it in gene.names), source)


def _read_sources(request: Request) -> list[Gene]:
    """With --genomes they are families, which a whole reference may supply."""
    genes = []
    for name, source in request.sources.items():
        if is_path(source) and Path(source).is_dir():
            if request.genomes is None:
                raise InputError(
                    f"{source}: this folder is a reference, or has no files of sequences; name "
                    "the files, or start from a reference with --add"
                )
            genes += stored_genes(read_listing(source))
        else:
            in_headers = request.taxonomy is None and request.genomes is None
            genes.append(
                inputs.read_gene(name, source, in_headers=in_headers, realign=request.realign)
            )
    if not genes and request.base is None:
        needed = "the marker families to look for" if request.genomes else "sequences"
        raise InputError(f"give {needed}: one file for each marker")
    return genes


def _genome_faults(
    request: Request,
    families: list[Gene],
    genomes: Mapping[str, Path],
    lineages: Mapping[str, Lineage] | None,
) -> Faults:
    faults = {fault: names for gene in families for fault, names in gene.faults.items()}
    fault = f"genomes without a lineage in {name_of(request.taxonomy, 'the taxonomy')}"
    return faults | {
        fault: [name for name in genomes if lineages is not None and name not in lineages]
    }
