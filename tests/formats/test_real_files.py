"""Files that other programs wrote, against independent readers."""

import csv
import gzip
import io
import json
import re
import tarfile

import biom
import dendropy
import numpy as np
import pytest
import small_files
from Bio import AlignIO, SeqIO

from budwood.core.errors import InputError
from budwood.formats.alignment import read_alignment
from budwood.formats.counts import read_counts
from budwood.formats.files import read_text
from budwood.formats.jplace import read_jplace
from budwood.formats.lineages import read_lineages
from budwood.formats.packed import read_packed
from budwood.formats.reads import read_reads
from budwood.formats.samples import group_samples
from budwood.formats.taxids import read_taxid_map, resolve_taxids
from budwood.formats.tree_files import parse_trees, read_tree
from budwood.likelihood.spec import Part, resolve_model

# As the files give them: the matrix, its first rate, the first frequency, the gamma shape (or the
# first free rate; None if the file has no true one), and the invariant share.
MODELS = {
    "fasttree-2.1.3-gtr.log": ("GTR", 0.8264, 0.2587, None, 0),
    "fasttree-2.1.3-protein.log": ("JTT", None, None, None, 0),
    "fasttree-gtr-gamma.log": ("GTR", 9.9899, 0.3241, 0.669, 0),
    "fasttree-lg.log": ("LG", None, None, None, 0),
    "iqtree1-invariant.iqtree.gz": ("GTR", 0.9467, 0.2415, 0.8042, 0.1257),
    "iqtree2-gtr-g.iqtree": ("GTR", 6.3118, 0.3241, 0.4333, 0),
    "iqtree2-hky-r3.iqtree": ("GTR", 1, 0.3241, 0.05912, 0),
    "iqtree2-lg-g.iqtree": ("LG", None, None, 1.6186, 0),
    "raxml-ng-dna.bestModel": ("GTR", 1.013936, 0.245917, 0.892644, 0),
    "raxml-ng-dna.log": ("GTR", 0.001, 0.2473, 99.848553, 0),
    "raxml-ng-picrust2.model": ("GTR", 1.00319, 0.229585, 0.453141, 0),
    "raxml-ng-protein.bestModel": ("LG", None, None, 0.792681, 0),
    "raxml-ng-protein.log": ("LG", None, None, 0.792681, 0),
    "raxml7-dna.info": ("GTR", 1.437514, 0.342, 0.678906, 0),
    "raxml7-protein.info": ("WAG", None, None, 2.29657, 0),
    "raxml7-sepp.info": ("GTR", 1.829294, None, None, 0),
    "raxml8-dna.info": ("GTR", 0.787874, 0.256465, 0.478218, 0),
    "raxml8-invariant.info": ("GTR", 1.21762, 0.222438, 0.532224, 0.051355),
    "raxml8-protein.info": ("PROTGTR", 1.00344, 0.065149, 0.563473, 0),
}


def opened(path):
    data = path.read_bytes()
    return io.StringIO((gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode(), None)


def check_reads(path):
    kind = "fastq" if path.parent.name == "fastq" else "fasta"
    theirs = [(each.id, bytes(each.seq), each) for each in SeqIO.parse(opened(path), kind)]
    if kind == "fastq":
        scores = (each.letter_annotations["phred_quality"] for *_, each in theirs)
        theirs = [
            (*each[:2], bytes(score + 33 for score in own))
            for each, own in zip(theirs, scores, strict=True)
        ]
    theirs = [each[: 2 + (kind == "fastq")] for each in theirs]
    assert small_files.reads(path) == theirs
    assert small_files.records(each.unpack() for each in read_packed(path)) == theirs
    if "aligned" in path.name or path.suffix == ".a2m":
        return check_rows(path, [each[:2] for each in theirs])
    return len(theirs), sum(len(each[1]) for each in theirs)


def check_rows(path, theirs):
    names, rows = read_alignment(path)
    assert list(zip(names, map(bytes, rows), strict=True)) == theirs
    assert small_files.reads(path) == theirs
    return rows.shape


def check_alignment(path):
    kind = "stockholm" if path.suffix == ".sto" else path.parent.name
    if kind == "phylip":
        kind += "-relaxed" * ("relaxed" in path.name) + "-sequential" * ("sequential" in path.name)
    theirs = [(each.id, bytes(each.seq)) for each in AlignIO.read(opened(path), kind)]
    if kind == "stockholm":  # Biopython writes every gap as a dash.
        ours = small_files.alignment(path)
        assert [(name, row.replace(b".", b"-")) for name, row in ours.items()] == theirs
        theirs = list(ours.items())
    return check_rows(path, theirs)


def check_nexus(path):
    text = opened(path).read()
    if "matrix" not in text.lower():
        return check_trees(path)
    (matrix,) = dendropy.DataSet.get(
        data=text, schema="nexus", preserve_underscores=True
    ).char_matrices
    theirs = [  # A set of amino acids has no symbol.
        (taxon.label, "".join(state.symbol or "?" for state in row).encode())
        for taxon, row in matrix.items()
    ]
    return check_rows(path, theirs)


def check_nodes(tree, theirs, *, inner_labels=True):
    nodes = list(theirs.postorder_node_iter())
    number = {node: at for at, node in enumerate(nodes)}
    assert tree.parent.tolist() == [number.get(node.parent_node, -1) for node in nodes]
    np.testing.assert_array_equal(tree.length, np.array([n.edge_length for n in nodes], float))
    assert tree.tip_names == [node.taxon.label for node in nodes if node.taxon]
    if inner_labels:
        assert tree.labels == [(node.taxon or node).label or "" for node in nodes]
    return nodes


def check_trees(path):
    text, ours = opened(path).read(), parse_trees(read_text(path))
    schema = "nexus" if path.suffix == ".nex" else "newick"
    theirs = dendropy.TreeList.get(data=text, schema=schema, preserve_underscores=True)
    for tree, other in zip(ours, theirs, strict=True):
        nodes = check_nodes(tree, other, inner_labels="posterior=" not in text)
        for label, node in zip(tree.labels, nodes, strict=True):
            if not node.taxon and (posterior := node.annotations.get_value("posterior")):
                assert float(label) == pytest.approx(float(posterior), abs=1e-3)
    return len(ours), len(ours[0].tips)


def check_placements(path):
    ours, document = read_jplace(path), json.load(opened(path), strict=False)
    tag = r"[\[{](\d+)[\]}]"
    plain = re.sub(tag, "", document["tree"])
    check_nodes(
        ours.tree, dendropy.Tree.get(data=plain, schema="newick", preserve_underscores=True)
    )
    node_of = {int(number): at for at, number in enumerate(re.findall(tag, document["tree"]))}
    for at, entry in enumerate(document["placements"]):
        rows = [dict(zip(document["fields"], row, strict=True)) for row in entry["p"]]
        rows.sort(key=lambda row: -row["like_weight_ratio"])
        span = slice(*ours.offsets[at : at + 2])
        assert ours.edge[span].tolist() == [node_of[row["edge_num"]] for row in rows]
        fields = ("likelihood", "like_weight_ratio", "distal_length", "pendant_length")
        for field, column in zip(fields, ours.columns[1:], strict=True):
            assert column[span].tolist() == [row[field] for row in rows]
        names = entry.get("nm") or [[name, 1] for name in np.atleast_1d(entry["n"]).tolist()]
        assert [list(pair) for pair in ours.names[at]] == names
    return len(ours.names), len(ours.tree.tips)


def check_counts(path):
    theirs = biom.load_table(str(path))
    ours = read_counts(path, theirs.ids("observation").tolist())
    assert [ours.features, ours.samples] == [[*theirs.ids("observation")], [*theirs.ids()]]
    np.testing.assert_array_equal(ours.counts.toarray(), theirs.matrix_data.toarray())
    return ours.counts.shape


def check_model(path):
    matrix, rate, frequency, shape, invariant = MODELS[path.name]
    spec = resolve_model(path)
    text = str(spec.model)
    assert re.split("[+{]", text)[0] == matrix and spec.model.invariant == invariant
    assert spec.model.exchange[:1] == ((rate,) if rate else ())
    assert (spec.model.composition or [None])[0] == frequency
    if shape is None:
        assert spec.free == Part.VARIATION and "fitted" in spec.notes[0]
    else:
        variation = spec.model.variation
        assert spec.free == Part.NONE
        assert shape == (variation.rates[0] if "+R" in text else variation.shape)


def check_package(path, folder):
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name.split("/")[-1]).write_bytes(archive.extractfile(member).read())
    files = json.loads((folder / "CONTENTS.json").read_text())["files"]
    files = {role: folder / name for role, name in files.items()}
    check_reads(files["aln_fasta"])
    check_alignment(files["aln_sto"])
    check_trees(files["tree"])
    tips = read_tree(files["tree"]).tip_names
    taxids = read_taxid_map(files["seq_info"], tips)
    assert taxids == {r["seqname"]: r["tax_id"] for r in csv.DictReader(opened(files["seq_info"]))}
    taxa = {row["tax_id"]: row for row in csv.DictReader(opened(files["taxonomy"]))}
    lineages = resolve_taxids(files["taxonomy"], taxids.values())
    for taxid in filter(None, taxids.values()):
        lineage = lineages[taxid]
        above = [taxa[taxid][rank] for rank in ("phylum", "class", "order", "family", "genus")]
        assert list(lineage.names[1:6]) == [
            taxa[each]["tax_name"] if each else "" for each in above
        ]
    shape = json.loads(files["phylo_model"].read_text())["gamma"]["alpha"]
    assert resolve_model(files["phylo_model"]).model.variation.shape == shape
    return len(tips), len(small_files.reads(files["aln_fasta"])[0][1])  # As files.tsv has it.


def check_is_no_input(path):
    """We only write these; given as an input, each gets a message."""
    for kind in ("fasta", "aligned fasta", "newick", "jplace", "counts", "matrix", "best model"):
        with pytest.raises(InputError, match=f"^{re.escape(str(path))}: .*$"):
            small_files.FILES[kind][0](path)


CHECKS = {
    **dict.fromkeys(("fasta", "fastq"), check_reads),
    **dict.fromkeys(("phylip", "stockholm", "clustal"), check_alignment),
    **dict.fromkeys(("cami", "kraken"), check_is_no_input),
    "newick": check_trees,
    "nexus": check_nexus,
    "jplace": check_placements,
    "biom": check_counts,
    "models": check_model,
    "refpkg": check_package,
}


@pytest.fixture(scope="module")
def listed(shared):
    return {
        row["file"]: row
        for row in csv.DictReader(opened(shared / "formats/files.tsv"), delimiter="\t")
    }


def test_every_file_is_checked(shared, listed):
    files = {f"{path.parent.name}/{path.name}" for path in shared.glob("formats/*/*")}
    assert files == set(listed) and {name.split("/")[0] for name in files} == set(CHECKS)


@pytest.mark.parametrize("kind", CHECKS)
def test_content_agrees_with_an_independent_reader(shared, listed, tmp_path, kind):
    for path in sorted((shared / "formats" / kind).iterdir()):
        shape = check_package(path, tmp_path) if kind == "refpkg" else CHECKS[kind](path)
        row = listed[f"{kind}/{path.name}"]
        assert shape == ((int(row["count"]), int(row["size"])) if row["count"] else None), path


def test_one_table_in_three_formats(shared):
    folder = shared / "amplicon/mockrobiota/mock-16"
    ids = next(read_reads(folder / "rep-seqs.qza")).ids
    text, *others = (read_counts(folder / f"table.{kind}", ids) for kind in ("tsv", "biom", "qza"))
    for other in others:
        order = [other.features.index(feature) for feature in text.features]
        np.testing.assert_array_equal(other.counts.toarray()[order], text.counts.toarray())


def test_qiime_taxonomy(shared):
    lineages = read_lineages(shared / "amplicon/moving-pictures/taxonomy.qza")
    assert {lineage.names[:1] for lineage in lineages.values()} <= {("Bacteria",), ("Archaea",), ()}
    assert len(lineages) > 700


def test_miseq_run(shared):
    samples = group_samples((shared / "amplicon/miseq-sop").glob("*.fastq.gz"))
    assert len(samples) == 7
    (mock,) = [sample for sample in samples if sample.name == "Mock"]
    assert sum(len(reads.mates) for reads in read_reads(*mock.files[0])) == 4779
