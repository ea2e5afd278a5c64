"""Other people's programs read what a profile exports. Each test skips without its program."""

import json
import shutil
import subprocess
from pathlib import Path

import biom
import dendropy
import numpy as np
import pandas as pd
import pytest
from skbio import TreeNode
from skbio.diversity import beta_diversity
from support import tip_distances
from world import bases, table

import budwood
from budwood.formats.newick import parse_newick

SAMPLES = ["gut-1", "skin_2"]
PHYLOSEQ = """
suppressMessages(library(phyloseq))
taxa <- import_biom("profile.biom")
counts <- as.matrix(read.delim("filtered-table.tsv", row.names = 1, check.names = FALSE))
placed <- phyloseq(otu_table(counts, taxa_are_rows = TRUE), read_tree("grafted.nwk"))
cat(sample_sums(taxa), ncol(tax_table(taxa)), ntaxa(placed), UniFrac(placed, TRUE, FALSE))
"""


@pytest.fixture(scope="module")
def result(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    reads = world.reads(20) | {"noise": bases(200, np.random.default_rng(0))}
    rows = [f"{name}\t{1 + at}\t{at % 3}\n" for at, name in enumerate(reads)]
    (folder / "counts.tsv").write_text("\t".join(["id", *SAMPLES]) + "\n" + "".join(rows))
    options = {"table": folder / "counts.tsv", "reference": world.folder, "graft": True}
    return budwood.profile(reads, folder / "out", **options)


@pytest.fixture
def placed(result):
    return [result.samples[sample].counts.placed for sample in SAMPLES]


def call(program, *words, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def needs_r_package(name):
    if call("Rscript", "-e", f'cat(nzchar(system.file(package = "{name}")))') != "TRUE":
        pytest.skip(f"{name} is not installed")


def unifrac(folder):
    counts = pd.read_csv(folder / "filtered-table.tsv", sep="\t", index_col=0)
    tree = TreeNode.read(str(folder / "grafted.nwk"), convert_underscores=False)
    return beta_diversity("weighted_unifrac", counts.T.values, taxa=counts.index, tree=tree)[0, 1]


def test_biom_format(result, placed):
    loaded = biom.load_table(result.folder / "profile.biom")
    assert list(loaded.ids()) == SAMPLES and loaded.sum("sample").tolist() == placed


def test_scikit_bio_and_dendropy(result, world):
    assert unifrac(result.folder) > 0
    path = result.folder / "grafted.nwk"
    tree = dendropy.Tree.get(path=path, schema="newick", preserve_underscores=True)
    assert {tip.taxon.label for tip in tree.leaf_nodes()} == {*world.rows, *world.reads(20)}


def test_phyloseq(result, placed):
    needs_r_package("phyloseq")
    *found, distance = map(float, call("Rscript", "-e", PHYLOSEQ, cwd=result.folder).split())
    assert found == [*placed, 7, 20]
    assert distance == pytest.approx(unifrac(result.folder), rel=1e-5)


def test_castor_grafts_the_jplace_as_budwood_does(result):
    needs_r_package("castor")
    grafting = 'write_tree(expanded_tree_from_jplace("placements.jplace")$tree, digits = 12)'
    text = call(
        "Rscript", "-e", f"suppressMessages(library(castor)); cat({grafting})", cwd=result.folder
    )
    theirs = tip_distances(parse_newick(text))
    assert theirs == pytest.approx(
        tip_distances(parse_newick(result.variants.grafted_tree)), abs=1e-6
    )


def test_opal(result):
    profile = result.folder / "profile.cami"
    call("opal.py", "-g", profile, "-o", "opal", profile, "-l", "same")
    rows = [row for row in table(Path("opal/results.tsv")) if row["tool"] == "same"]
    recalls = [
        float(r["value"]) for r in rows if (r["metric"], r["rank"]) == ("Completeness", "genus")
    ]
    assert recalls == [1, 1]


def test_kraken_biom(result):
    report = result.samples[SAMPLES[0]].folder / "kraken.kreport"
    call("kraken-biom", report, "--max", "P", "--min", "S", "--fmt", "json", "-o", "k.biom")
    rows = (row for row in result.rows if (row.sample, row.rank) == (SAMPLES[0], "phylum"))
    named = sum(row.reads for row in rows if row.taxon != "unclassified")
    assert biom.load_table("k.biom").sum() == named > 0


def test_the_multiqc_summary_agrees_with_the_profile(result, placed):
    statistics, reads, genera = (
        json.loads((result.folder / f"multiqc/budwood_{name}_mqc.json").read_text())["data"]
        for name in ("statistics", "reads", "genera")
    )
    shares = result.abundances(SAMPLES[0])
    assert reads[SAMPLES[0]] == {"placed": placed[0], "off_target": 21}
    assert statistics[SAMPLES[0]]["genera"] == len(shares) - 1
    bars = genera[SAMPLES[0]]
    assert sum(bars.values()) == pytest.approx(100) and bars.pop("other genera") >= 0
    assert bars == pytest.approx({name: 100 * shares[name] for name in bars}, abs=1e-5)


def test_multiqc(result):
    call("multiqc", result.folder, "--no-version-check", "--no-ai", "-q", "-m", "custom_content")
    rows = table(Path("multiqc_data/multiqc_general_stats.txt"))
    assert [row["Sample"] for row in rows] == SAMPLES
    assert float(rows[0]["custom_content_budwood-input"]) == result.samples[SAMPLES[0]].counts.input
    page = Path("multiqc_report.html").read_text()
    assert "budwood_reads_plot" in page and "budwood_genera_plot" in page
