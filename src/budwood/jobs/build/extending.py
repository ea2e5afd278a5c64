"""`build --add`: an existing reference's markers, with more sequences."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from budwood.core.errors import InputError, some
from budwood.core.sequences import Batch
from budwood.formats.lineages import parse_lineage
from budwood.jobs.build.checks import read_findings
from budwood.jobs.build.inputs import Gene
from budwood.jobs.listing import Listing, Marker
from budwood.jobs.parts import read_marker
from budwood.likelihood.partition_spec import with_free_lengths


def stored_genes(listing: Listing) -> list[Gene]:
    return [_stored_gene(listing, marker) for marker in listing.markers]


def _stored_gene(listing: Listing, marker: Marker) -> Gene:
    marker.digests()
    parts, spec = read_marker(listing, marker)
    names, taxonomy, lineages = parts.tree.tip_names, parts.taxonomy, None
    findings = read_findings(marker.files.get("checks"))
    if taxonomy is not None:
        taxa = taxonomy.of_tip.max(axis=1).tolist()
        lineages = dict(zip(names, map(cache(taxonomy.lineage), taxa), strict=True))
        # New sequences may bear out a label that was doubted.
        lineages |= {e.id: parse_lineage(e.lineage) for e in findings if e.action == "relabelled"}
    return Gene(
        marker.name or parts.marker,
        str(marker.files["alignment"]),
        names,
        Batch.from_rows(parts.codes),
        parts.alphabet,
        len(names),
        lineages,
        parts.tree,
        spec,
        [each for each in findings if each.action in ("turned", "dropped")],
    )


def extend(stored: Sequence[Gene], new: Sequence[Gene]) -> list[Gene]:
    """Pair markers by name; a lone marker takes a lone file of any name."""
    if len(stored) == len(new) == 1:
        return [_joined(stored[0], new[0])]
    unpaired = {gene.name: gene for gene in new}
    genes = [
        _joined(old, unpaired.pop(old.name)) if old.name in unpaired else old for old in stored
    ]
    if unpaired:
        raise InputError(
            f"the reference has no marker {some(unpaired)}; name each file after one of "
            + some([gene.name for gene in stored])
        )
    return genes


def _joined(old: Gene, new: Gene) -> Gene:
    if new.alphabet is not old.alphabet:
        raise InputError(
            f"{new.source} holds {new.alphabet.name} sequences, but {old.name} is a "
            f"{old.alphabet.name} marker"
        )
    known, added = set(old.names), new.codes.without_gaps()
    taken = {
        f"names in {new.source} that {old.name} has already": [
            *filter(known.__contains__, new.names)
        ]
    }
    rows = [batch[row].tobytes() for batch in (old.codes, added) for row in range(len(batch))]
    lineages = {**(new.lineages or {}), **(old.lineages or {})}
    return replace(
        old,
        source=new.source,
        names=old.names + new.names,
        codes=Batch.join(rows),
        lineages=lineages or None,
        spec=old.spec and with_free_lengths(old.spec),
        faults=new.faults | taken,
    )
