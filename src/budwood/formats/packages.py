"""The files of a pplacer reference package and of a QIIME 2 SEPP database."""

import csv
import hashlib
import io
import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.formats.model_files import BASE_PAIRS

CONTENTS = "CONTENTS.json"
SEPP_TYPE = "SeppReferenceDatabase"
SEPP_FILES = {
    "alignment": "aligned-dna-sequences.fasta",
    "tree": "tree.nwk",
    "model": "raxml-info.txt",
}
Files = dict[str, bytes]


class GammaModel(NamedTuple):
    """All that pplacer can take: GTR or a named protein matrix, with four gamma rates."""

    matrix: str
    rates: Sequence[float]  # GTR's, in the order of BASE_PAIRS.
    frequencies: Sequence[float]  # Empty for a protein matrix's own.
    shape: float
    log_likelihood: float


def pplacer_package(
    parts: Mapping[str, tuple[str, bytes]], model: GammaModel, metadata: Mapping[str, str]
) -> Files:
    """`parts` gives a file name and its content for each of the package's keys."""
    described = {
        "program": "budwood",
        "datatype": "DNA" if model.rates else "AA",
        "subs_model": model.matrix,
        "empirical_frequencies": bool(model.frequencies),
        "ras_model": "gamma",
        "gamma": {"alpha": model.shape, "n_cats": 4},
        **({"subs_rates": dict(zip(BASE_PAIRS, model.rates, strict=True))} if model.rates else {}),
    }
    parts = {
        **parts,
        "phylo_model": ("phylo_model.json", _json(described)),
        "tree_stats": (SEPP_FILES["model"], raxml_info(model)),
    }
    contents: dict[str, object] = {
        "files": {key: name for key, (name, _) in parts.items()},
        "md5": {key: hashlib.md5(content).hexdigest() for key, (_, content) in parts.items()},
        "metadata": {"format_version": "1.1", **metadata},
        "log": [],
        "rollback": None,
        "rollforward": None,
    }
    return dict(parts.values()) | {CONTENTS: _json(contents)}


def taxtastic_tables(names: Sequence[str], taxonomy: Taxonomy) -> tuple[bytes, bytes]:
    """Return `taxonomy` and `seq_info`. A taxon without a taxid of its own gets a made-up id."""
    named, ids, taken = taxonomy.named_ancestors(), [], {1}
    for taxon, taxid in enumerate(taxonomy.taxid.tolist()):
        ids.append(str(taxid) if taxid and taxid not in taken else f"t{taxon}")
        taken.add(taxid)
    ids.append("1")  # For NO_TAXON.
    taxa = [["tax_id", "parent_id", "rank", "tax_name", "root", *RANKS]]
    taxa.append(["1", "1", "root", "root", "1", *[""] * len(RANKS)])
    for taxon, name in enumerate(taxonomy.names):
        if name:
            path = [ids[each] if taxonomy.names[each] else "" for each in taxonomy.path(taxon)]
            own = ids[taxon], ids[named[taxonomy.parent[taxon]]], RANKS[len(path) - 1], name
            taxa.append([*own, "1", *path, *[""] * (len(RANKS) - len(path))])
    homes = named[taxonomy.of_tip.max(axis=1, initial=NO_TAXON)]
    tips = ((name, ids[home]) for name, home in zip(names, homes, strict=True))
    return _csv(taxa), _csv([("seqname", "tax_id"), *tips])


def sepp_database(alignment: bytes, tree: bytes, model: GammaModel) -> Files:
    """Use archive version 0, the one without provenance. Equal content gives an equal id."""
    data = {"alignment": alignment, "tree": tree, "model": raxml_info(model)}
    own = uuid.UUID(bytes=hashlib.sha256(b"".join(data.values())).digest()[:16], version=4)
    metadata = f"uuid: {own}\ntype: {SEPP_TYPE}\nformat: SeppReferenceDirFmt\n"
    return {
        f"{own}/VERSION": b"QIIME 2\narchive: 0\nframework: 2.0.5\n",
        f"{own}/metadata.yaml": metadata.encode(),
        **{f"{own}/data/{SEPP_FILES[role]}": content for role, content in data.items()},
    }


def raxml_info(model: GammaModel) -> bytes:
    """Write the lines of RAxML's info file that pplacer, QIIME 2 and budwood look for."""
    frequencies = " ".join(f"{share:.6f}" for share in model.frequencies)
    rates = " ".join(f"{rate:.6f}" for rate in model.rates)
    lines = [
        "This is RAxML version 7.2.8 in layout only: the model was fitted by budwood.",
        "",
        "Partition: 0",
        f"DataType: {'DNA' if rates else 'AA'}",
        f"Substitution Matrix: {model.matrix}",
        "Using empirical base frequencies" if frequencies else "Using fixed base frequencies",
        "",
        f"Base frequencies: {frequencies}",
        "",
        f"Inference[0]: Time 0.0 GAMMA-based likelihood {model.log_likelihood:.6f}",
        f"alpha[0]: {model.shape:.6f} " + (rates and f"rates[0] {' '.join(BASE_PAIRS)}: {rates} "),
        "",
        f"Final GAMMA likelihood: {model.log_likelihood:.6f}",
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _json(value: object) -> bytes:
    return f"{json.dumps(value, indent=2)}\n".encode()


def _csv(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
