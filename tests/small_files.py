"""A small valid file of each kind, and a reader that gives its content as plain values."""

import json

from budwood.formats.alignment import read_alignment
from budwood.formats.counts import read_counts
from budwood.formats.distance_matrix import parse_matrix
from budwood.formats.families import read_families
from budwood.formats.files import byte_blocks, naming, read_text
from budwood.formats.jplace import format_jplace, read_jplace
from budwood.formats.jplace_stream import stream_jplace
from budwood.formats.lineages import read_lineages, split_header
from budwood.formats.newick import format_newick
from budwood.formats.reads import read_reads
from budwood.formats.sample_sheet import read_sample_sheet
from budwood.formats.taxids import read_taxid_map, resolve_taxids
from budwood.formats.tree_files import parse_trees
from budwood.likelihood.spec import resolve_model

IDS = ("a", "b", "c")


def records(chunks):
    found = []
    for each in chunks:
        others = (each.qualities, each.mates, each.mate_qualities)
        found += zip(each.ids, each.sequences, *filter(None, others), strict=True)
    return found


def reads(path):
    return records(read_reads(path))


def headers(path):
    text = read_text(path)
    with naming(path):
        return [split_header(line) for line in text.split("\n") if line.strip()]


def alignment(path):
    names, rows = read_alignment(path)
    return dict(zip(names, map(bytes, rows), strict=True))


def families(path):
    return list(read_families(path))


def trees(path):
    text = read_text(path)
    with naming(path):
        return [format_newick(tree) for tree in parse_trees(text)]


def _as_jplace(blocks):
    on_root = any(block.tree.root in block.edge for block in blocks)
    return "".join(format_jplace(blocks[0], blocks, on_root))


def placements(path):
    return _as_jplace([read_jplace(path)])


def streamed_placements(path):
    with naming(path):
        return _as_jplace([*stream_jplace((block for block, _ in byte_blocks(path, 64)), int)])


def counts(path):
    table = read_counts(path, IDS)
    return table.features, table.samples, table.counts.toarray().tolist()


def matrix(path):
    text = read_text(path)
    with naming(path):
        names, values = parse_matrix(text)
    return names, values.tolist()


def taxid_map(path):
    return read_taxid_map(path, IDS)


def taxa(path):
    return resolve_taxids(path, ["7"])


def model(path):
    return str(resolve_model(path))


BIOM = {
    "rows": [{"id": "a", "metadata": None}, {"id": "b", "metadata": None}],
    "columns": [{"id": "x", "metadata": None}],
    "data": [[0, 0, 5], [1, 0, 1]],
    "shape": [2, 1],
    "type": "OTU table",
    "matrix_type": "sparse",
    "matrix_element_type": "int",
    "date": "2020-01-01T00:00:00",
    "generated_by": "test",
}
_FIELDS = '["edge_num","likelihood","like_weight_ratio","distal_length","pendant_length"]'
_TRIANGLE = "".join(" ".join(["1"] * (row - 1) + [str(row)]) + "\n" for row in range(1, 20))
PAML = _TRIANGLE + "\n" + "0.04 0.06 " * 10 + "\n\nA R N D ...\n"

FILES = {
    "fasta": (reads, ">a soil\nACGT\nAC\n>b\n>c\nacgu\n"),
    "fastq": (reads, "@a soil\nACGT\n+\n@+II\n@b\nAC\n+b\nII\n"),
    "wrapped fastq": (reads, "@a\nAC\nGT\n+\n@+\nII\n@b\nA\n+\nI\n"),
    "interleaved fastq": (reads, "@a/1\nA\n+\nI\n@a/2\nC\n+\nI\n@b/1\nG\n+\nI\n@b/2\nT\n+\nI\n"),
    "headers": (headers, "a;tax=d:B,p:P;\nb x d__B;p__P [ssu_len=9]\nAB1.1.9 Bacteria;P;E coli\n"),
    "aligned fasta": (alignment, ">a x\nAC-\nGT\n>b\nACCG-\n"),
    "a2m": (alignment, ">a\nAcgC-\n>b\ntACG\n"),
    "stockholm": (alignment, "# STOCKHOLM 1.0\n#=GF ID x\na AC-\nb ACC\n\na GT\nb G-\n//\n"),
    "clustal": (alignment, "CLUSTAL W\n\na  AC- 2\nb  ACC 3\n   ** \n\na  GT 4\nb  G- 4\n"),
    "phylip": (alignment, " 2 5\na         AC-\nb c       ACC\n\nGT\nG-\n"),
    "nexus matrix": (
        alignment,
        "#NEXUS\nbegin data; [a [b]]\ndimensions ntax=2 nchar=4;\n"
        'format datatype=dna gap=- matchchar=. equate="Z={AG}";\n'
        "matrix\n'a b' AC{AG}T\nc .Z\n-.\n;\nend;\n",
    ),
    "interleaved nexus": (
        alignment,
        "#NEXUS\nbegin data;\ndimensions nchar=3;\nformat interleave;\n"
        "matrix\na AC\nb A-\n\na G\nb T\n;\nend;\n",
    ),
    "families": (
        families,
        "# STOCKHOLM 1.0\n#=GF AC PF00001.2\na MK\n//\n# STOCKHOLM 1.0\n#=GF ID two\nb ML\n//\n",
    ),
    "newick": (trees, "[&R] ((a:0.1,'b''s':2e-1)95:[&x]0.05,\nc d:0.3);\n(a,b,c);\n"),
    "nexus trees": (
        trees,
        "#NEXUS\nbegin trees;\ntranslate 1 a, 2 'b c', 3 d;\n"
        "tree t = [&R] ((1:1,2:1)[&posterior=0.9]:1,3:2);\nend;\n",
    ),
    "jplace": (
        placements,
        f'{{"version":3,"metadata":{{"a":1}},"fields":{_FIELDS},\n"tree":"((a:1{{0}},b:1{{1}}):1{{2}},c:1{{3}});",\n'
        '"placements":[\n{"p":[[0,-9.5,0.7,0.1,0.2],[2,-10,0.3,0,0.1]],"n":["q"]},\n'
        '{"p":[[3,-8,1,0.5,0.1]],"nm":[["r",2]]}\n]}\n',
    ),
    "old jplace": (
        placements,
        '{"placements":[{"p":[[1,-9,1,1e-1,0.2,"x"]],"n":"q","m":2}],\n"version":1,'
        f'"fields":{_FIELDS[:-1]},"classification"],"tree":"(a:1[0],b:1[1])[2];"}}\n',
    ),
    "counts": (counts, "#OTU ID\tx\ty\tlineage\na\t1200\t0\tk__B\nb\t0.5\t7\tk__A\n"),
    "biom": (counts, json.dumps(BIOM, indent=0) + "\n"),
    "lineages": (read_lineages, "id\tlineage\ttaxids\na\td__B; p__P(98)\t2;7\nb\td__A\t\n"),
    "ranks": (read_lineages, "id,domain,phylum,taxid\na,B,P,7\nb,A,NA,\n"),
    "silva": (
        read_lineages,
        "primaryAccession\tstart\tstop\tpath\torganism_name\nA\t1\t9\tB;P;\tE c\n",
    ),
    "taxid map": (taxid_map, "seqname,tax_id\na,7\nb,2\n"),
    "taxa": (taxa, "tax_id,parent_id,rank,tax_name\n1,1,root,root\n2,1,domain,B\n7,2,phylum,P\n"),
    "sheet": (read_sample_sheet, "sample,site\ngut,colon\nskin,palm\n"),
    "sheet of files": (read_sample_sheet, "sample-id\tfile\tdirection\ngut\tfile\tforward\n"),
    "matrix": (matrix, "\ta\tb\tc\na\t0\t0.25\t0.5\nb\t0.25\t0\t1.125\nc\t0.5\t1.125\t0\n"),
    "phylip matrix": (matrix, "3\na\nb 0.25\nc 0.5\n 1.125\n"),
    "best model": (model, "GTR{1/2/1/1/2/1}+FU{.1/.2/.3/.4}+IU{0.1}+R2{.5/2}{.7/.3}, x = 1-9\n"),
    "raxml": (
        model,
        "This is RAxML version 8\nDataType: DNA\nSubstitution Matrix: GTR\n"
        "Base frequencies: 0.1 0.2 0.3 0.4\nInference[0]: Time 1\n"
        "alpha[0]: 0.39 rates[0] ac ag at cg ct gt: 2 3 4 5 6 1\n",
    ),
    "raxml-ng": (
        model,
        "RAxML-NG v. 1\nPartition 0: x\nModel: HKY+G\nOptimized model parameters:\n"
        " Rate heterogeneity: GAMMA (4 cats, mean),  alpha: 0.5 (ML),  weights&rates: (0.4,0.2)\n"
        " Base frequencies (ML): 0.1 0.2 0.3 0.4\n Substitution rates (ML): 1 4 1 1 4 1\n",
    ),
    "iqtree": (
        model,
        "IQ-TREE 2\nInput data: 8 sequences with 9 sites\nSUBSTITUTION PROCESS\n"
        "Model of substitution: LG+G2\nModel of rate heterogeneity: Gamma with 2 categories\n"
        "Gamma shape alpha: 0.5\n Category  Relative_rate  Proportion\n 1 0.2 0.5\n 2 1.8 0.5\n",
    ),
    "fasttree": (
        model,
        "FastTree Version 2\nML Model: Generalized Time-Reversible, CAT\n"
        "GTRFreq\t0.1\t0.2\t0.3\t0.4\nGTRRates\t2\t3\t4\t5\t6\t1\nGamma20LogLk\t-9\tAlpha\t0.39\n",
    ),
    "pplacer model": (
        model,
        '{"subs_model":"LG","ras_model":"gamma",\n"gamma":{"alpha":0.5,"n_cats":4}}\n',
    ),
    "paml": (model, PAML),
}
FILES |= {
    f"streamed {kind}": (streamed_placements, FILES[kind][1]) for kind in FILES if "jplace" in kind
}
