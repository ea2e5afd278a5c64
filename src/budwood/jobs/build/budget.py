"""Keep a build within its memory, by fewer threads or by refusing it before the work."""

from collections.abc import Sequence

from budwood.inference import footprints
from budwood.inference.footprints import Footprint, Shape
from budwood.jobs.build.inputs import Gene
from budwood.jobs.prepared import count_rates, needs_fitting
from budwood.jobs.tree.budget import fit_threads
from budwood.msa.footprints import of_adding, of_aligning
from budwood.msa.pasta import Settings
from budwood.reference.footprints import TIP_BYTES, Density, mean_edge, of_index, usual_residues

_WIDENING = 1.5  # From a sequence to the columns that its alignment keeps.


def threads_for_build(genes: Sequence[Gene], indexed: bool, threads: int, budget: int) -> int:
    """With several markers, a thread builds one of its own."""
    stages = [stage for gene in genes for stage in _stages(gene, indexed)]
    if len(genes) > 1:
        stages = [Footprint(0, footprints.on_one_thread(stages))]
    held = sum(gene.codes.data.size + TIP_BYTES * len(gene.names) for gene in genes)
    purpose = f"building a reference of {sum(len(gene.names) for gene in genes):,} sequences"
    is_searched = not all(gene.has_whole_tree for gene in genes)
    advice = "give an alignment with its --tree" if is_searched else ""
    return fit_threads(stages, held, budget, threads, purpose, advice)


def _stages(gene: Gene, indexed: bool) -> list[Footprint]:
    tips, alphabet, lengths = len(gene.names), gene.alphabet, gene.codes.lengths
    stages = [Footprint(0)]
    if gene.aligned:
        columns, residues = gene.alignment.shape[1], usual_residues(gene.alignment)
        if gene.aligned < tips:
            old, new = lengths[: gene.aligned].clip(max=residues), lengths[gene.aligned :]
            stages = of_adding(old, columns, new, alphabet, Settings(), False)
    else:
        residues = int(lengths.mean())
        columns = int(_WIDENING * residues)
        stages = of_aligning(gene.codes, alphabet, Settings(), (None, None), None, False)
    rates = count_rates(gene.spec)
    shape, labelled = Shape(tips, columns, columns, alphabet, rates), gene.lineages is not None
    if gene.tree is None or not gene.has_whole_tree:
        stages += footprints.of_search(shape, supports=False)
    elif needs_fitting(gene.tree, gene.spec):
        stages += footprints.of_fit(shape)
    if indexed or labelled:
        density = Density(residues, mean_edge(gene.tree))
        stages += of_index(shape, density, labelled=labelled, calibrates=labelled)
    return [Footprint(shared + tips * columns, each) for shared, each in stages]
