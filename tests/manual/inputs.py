"""Tiny files with the names that the manual's commands use."""

import gzip
import json
import zipfile

import numpy as np
from support import evolve, text
from world import fasta, fastq_text, turn

from budwood.core.alphabet import PROTEIN
from budwood.formats.fasta import format_fasta
from budwood.formats.lineages import format_lineages
from budwood.formats.newick import format_newick
from budwood.jobs.listing import read_listing
from budwood.jobs.parts import read_marker
from budwood.jobs.placing.community import GUT
from budwood.jobs.references import EMBEDDED

# What a page may take as given, and the command that makes it.
RESULTS = {
    "results": "profile reads -o results",
    "run1": "place reads.fasta -o run1",
    "run2": "place asvs.fasta -o run2",
    "epa_result.jplace": "placements merge run1 -o epa_result.jplace",
    "a.jplace": "placements merge run1 -o a.jplace",
    "b.jplace": "placements merge run2 -o b.jplace",
    "my-reference": "build ref.fasta --tree ref.nwk --taxonomy lineages.tsv -o my-reference",
    "my-16s": "build ref.fasta --tree ref.nwk --taxonomy lineages.tsv -o my-16s",
    "my-markers": "build markers --taxonomy lineages.tsv -o my-markers",
    "gtdb-markers": "build markers --taxonomy lineages.tsv -o gtdb-markers",
    "sepp-refs.qza": "reference export my-16s -o sepp-refs.qza",
    "genes.nwk": "tree infer genes.fasta --model JC -o genes.nwk",
}
CODONS = "GCT CGT AAT GAT TGT CAA GAA GGT CAT ATT CTG AAA ATG TTT CCT TCT ACT TGG TAT GTT"
CODON = dict(zip("ARNDCQEGHILKMFPSTWYV", CODONS.split(), strict=True))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode())


def cut_embedded(folder):
    """Keep the demo's species and a few relatives of each, around V4; return the tree."""
    listing = read_listing(EMBEDDED)
    parts, spec = read_marker(listing, listing.markers[0])
    species = [parts.taxonomy.names[taxon] for taxon in parts.taxonomy.of_tip[:, -1]]
    kept = np.zeros(len(species), bool)
    for name in GUT:
        kept[species.index(name) :][:4] = True
    tree, rows = parts.tree.keep_tips(kept)[0], parts.rows[kept]
    rows = rows[:, (rows != ord("-")).mean(axis=0) > 0.2][:, 400:900]
    lineages = format_lineages(parts.tree.tip_names, parts.taxonomy).splitlines()[1:]
    lineages = [line.split("\t")[:2] for line, keep in zip(lineages, kept, strict=True) if keep]
    files = {
        "alignment": ("ref.fasta", format_fasta(tree.tip_names, rows).decode()),
        "tree": ("ref.nwk", format_newick(tree) + "\n"),
        "model": ("ref.bestModel", f"{spec.model}, noname = 1-500\n"),
        "taxonomy": ("taxonomy.tsv", "".join(f"{tip}\t{each}\n" for tip, each in lineages)),
    }
    for name, content in files.values():
        write(folder / name, content)
    names = {role: name for role, (name, _) in files.items()}
    write(folder / "reference.json", json.dumps({"format": 1, "marker": "16S", "files": names}))
    aligned = {tip: row.tobytes().decode() for tip, row in zip(tree.tip_names, rows, strict=True)}
    return tree, aligned, dict(lineages)


def write_inputs(folder):
    """The folder is also a reference, which stands in for the embedded one."""
    tree, rows, lineages = cut_embedded(folder)
    rng = np.random.default_rng(0)
    _single_genes(folder, tree, rows, lineages)
    _amplicons(folder, [row.replace("-", "") for row in rows.values()], rng)
    _proteins(folder, tree, lineages, rng)


def _table(pairs):
    return "".join(f"{name}\t{value}\n" for name, value in pairs.items())


def _single_genes(folder, tree, rows, lineages):
    tips = tree.tip_names[::4]
    renamed = dict(zip(["Lemur", "Gallus", *tips[2:]], tips, strict=True))
    genes = {name: rows[tip] for name, tip in renamed.items()}
    for name in ("genes.fasta", "true.fasta", "family.fasta", "genes/a.fasta", "genes/b.fasta"):
        fasta(folder / name, genes)
    newick = format_newick(tree.keep_tips(np.isin(tree.tip_names, tips))[0])
    newick = newick.replace(tips[0], "Lemur").replace(tips[1], "Gallus")
    for name in ("true.nwk", "first.nwk", "others.nwk"):
        write(folder / name, newick + "\n")
    write(folder / "others.nex", f"#NEXUS\nbegin trees;\ntree a = {newick}\nend;\n")
    known = lineages | {name: lineages[tip] for name, tip in renamed.items()}
    write(folder / "lineages.tsv", _table(known))
    whole = {tip: rows[tip].replace("-", "") for tip in tree.tip_names[::2]}
    fasta(folder / "16s.fasta", whole)
    headed = "".join(f">{tip} {lineages[tip]}\n{gene}\n" for tip, gene in whole.items())
    write(folder / "bac120_ssu_reps_r220.fna.gz", headed)
    fasta(folder / "new.fasta", {"new": rows[tips[3]].replace("-", "")[5:]})
    write(folder / "new.tsv", _table({"new": lineages[tips[3]]}))
    fasta(folder / "all.fasta", rows | {"query": "-" * 100 + rows[tips[3]][100:]})
    write(folder / "partitions.txt", "GTR+G, stems = 1-200\nHKY+G, loops = 201-500\n")


def _pairs(folder, stem, fragments, length):
    reads = {f"{stem.replace('/', '_')}.{at}x": each for at, each in enumerate(fragments)}
    for mate, strand in (("R1", str), ("R2", turn)):
        ends = {name: strand(each)[:length] for name, each in reads.items()}
        write(folder / f"{stem}_{mate}.fastq.gz", fastq_text(ends))


def _amplicons(folder, genes, rng):
    pieces = [gene[110:360] for gene in genes]
    for stem in ("reads/gut1", "reads/gut2", "reads/gut3", "a"):
        _pairs(folder, stem, rng.choice(pieces, 60), 150)
    for mate in ("R1", "R2"):
        (folder / f"{mate}.fastq.gz").hardlink_to(folder / f"a_{mate}.fastq.gz")
        for sample in ("gut1", "gut2"):
            source = folder / f"reads/{sample}_{mate}.fastq.gz"
            (folder / f"{sample}_{mate}.fq.gz").hardlink_to(source)
    reads = {f"read{at}": piece for at, piece in enumerate(pieces[::3])}
    fasta(folder / "reads.fasta", reads)
    write(folder / "reads.fastq.gz", fastq_text(reads))
    rows = (
        f"gut{n}\treads/gut{n}_R1.fastq.gz\treads/gut{n}_R2.fastq.gz\tcolon\n" for n in (1, 2, 3)
    )
    write(folder / "sheet.tsv", "sample\tforward\treverse\tsite\n" + "".join(rows))
    for name in ("samples.tsv", "meta.tsv", "metadata.tsv"):
        write(folder / name, "sample\tkind\ngut1\tearly\ngut2\tearly\ngut3\tlate\n")

    variants = {f"asv{at}": piece for at, piece in enumerate(pieces[::5])}
    counts = "id\tgut1\tgut2\n" + _table({name: f"{rng.integers(9)}\t5" for name in variants})
    write(folder / "counts.biom", counts)  # Formats go by content.
    sequences = fasta(folder / "asvs.fasta", variants).read_text()
    manifest = "sample-id,filename,direction\ngut,gut.fastq.gz,forward\n"
    demux = {"MANIFEST": manifest, "gut.fastq.gz": (folder / "reads.fastq.gz").read_bytes()}
    taxonomy = "Feature ID\tTaxon\n" + (folder / "taxonomy.tsv").read_text()
    for name, kind, files in (
        ("rep-seqs", "FeatureData[Sequence]", {"dna-sequences.fasta": sequences}),
        ("table", "FeatureTable[Frequency]", {"feature-table.biom": counts}),
        ("ref-taxonomy", "FeatureData[Taxonomy]", {"taxonomy.tsv": taxonomy}),
        ("demux", "SampleData[SequencesWithQuality]", demux),
    ):
        with zipfile.ZipFile(folder / f"{name}.qza", "w") as archive:
            archive.writestr("id/VERSION", "QIIME 2\narchive: 5\nframework: 2024.10\n")
            archive.writestr("id/metadata.yaml", f"uuid: id\ntype: {kind}\nformat: Any\n")
            for member, content in files.items():
                archive.writestr(f"id/data/{member}", content)


def _proteins(folder, tree, lineages, rng):
    tree = tree.keep_tips(np.arange(len(tree.tips)) % 3 == 0)[0]
    tree = tree.with_lengths(np.full(len(tree), 0.05))
    markers, seed = {}, ""
    for name in ("L2", "S7"):
        rows = (text(row, PROTEIN) for row in evolve(tree, 120, rng, PROTEIN.size))
        markers[name] = dict(zip(tree.tip_names, rows, strict=True))
        ragged = {tip: row[at % 3 :] for at, (tip, row) in enumerate(markers[name].items())}
        for home in ("markers", "families"):
            fasta(folder / home / f"{name}.faa", ragged)
        seed += f"# STOCKHOLM 1.0\n#=GF ID {name}\n{_table(markers[name])}//\n"
    write(folder / "Pfam-A.seed.gz", seed)
    for name, marker in (("proteins", "L2"), ("kinases", "L2"), ("sh2", "S7")):
        fasta(folder / f"{name}.fasta", markers[marker])
    genomes = []
    for at, tip in enumerate(tree.tip_names):
        genes = ("ATG" + "".join(map(CODON.get, each[tip])) + "TAA" for each in markers.values())
        genomes.append("".join(gene + text(rng.integers(4, size=200)) for gene in genes))
        fasta(folder / ("genomes" if at else "more") / f"{tip}.fna", {"contig": genomes[-1]})
    write(folder / "more.tsv", _table(lineages))
    for sample, own in (("gut1", genomes[:3]), ("gut2", genomes[2:5])):
        fragments = [each[at : at + 300] for each in own for at in range(0, 800, 20)]
        _pairs(folder, f"shotgun/{sample}", fragments, 120)
