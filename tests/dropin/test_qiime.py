"""The plugin and q2-fragment-insertion in the real framework, where that is installed."""

import json
import os
import sys
from pathlib import Path

import biom
import numpy as np
import pandas as pd
import pytest
from skbio import TreeNode
from skbio.diversity import beta_diversity
from world import bases, fasta, fastq_text

import budwood
from budwood.jobs.export import export_reference

qiime2 = pytest.importorskip("qiime2")
Artifact = qiime2.Artifact


def actions(plugin):
    plugins = qiime2.sdk.PluginManager().plugins
    if plugin not in plugins:
        pytest.skip(f"the plugin {plugin} is not installed")
    return plugins[plugin].actions


@pytest.fixture(scope="module")
def database(world, tmp_path_factory):
    loaded = Artifact.load(export_reference(world.folder, tmp_path_factory.mktemp("db") / "a.qza"))
    loaded.validate()
    return loaded


@pytest.fixture
def reads(world):
    return world.reads(12) | {"noise": bases(200, np.random.default_rng(0))}


@pytest.fixture
def sequences(reads):
    return Artifact.import_data("FeatureData[Sequence]", str(fasta(Path("seqs.fasta"), reads)))


@pytest.fixture
def counts(reads):
    table = biom.Table(np.arange(2 * len(reads)).reshape(-1, 2), list(reads), ["a", "b"])
    return Artifact.import_data("FeatureTable[Frequency]", table)


@pytest.fixture
def taxonomy(world):
    frame = pd.Series(world.lineages, name="Taxon").rename_axis("Feature ID").to_frame()
    return Artifact.import_data("FeatureData[Taxonomy]", frame)


def check_for_unifrac(tree, kept, removed, reads):
    for each in (tree, kept, removed):
        each.validate()
    table = kept.view(biom.Table)
    assert [*table.ids("observation"), *removed.view(biom.Table).ids("observation")] == list(reads)
    options = {"taxa": table.ids("observation"), "tree": tree.view(TreeNode)}
    assert beta_diversity("weighted_unifrac", table.matrix_data.T.toarray(), **options)[0, 1] > 0


def test_insert_and_place(sequences, counts, database, reads):
    tree, placements, *tables = actions("budwood")["insert"](sequences, counts, database)
    check_for_unifrac(tree, *tables, reads)
    placements.validate()
    placements.export_data("out")
    assert len(json.loads(Path("out/placements.json").read_text())["placements"]) == 12
    alone = actions("budwood")["place"](sequences, database, threads=2).tree
    assert str(alone.view(TreeNode)) == str(tree.view(TreeNode))


def test_classify(sequences, database, taxonomy, world):
    (found,) = actions("budwood")["classify"](sequences, database, taxonomy)
    found.validate()
    labels = found.view(pd.Series)
    assert labels.pop("noise") == "Unassigned"
    for name, lineage in labels.items():
        assert "g__" in lineage and world.lineages[name.partition("_")[0]].startswith(lineage)
    with pytest.raises(ValueError, match="give reference_taxonomy"):
        actions("budwood")["classify"](sequences, database)


def test_fragment_insertion_runs_our_script(
    sequences, counts, database, taxonomy, reads, monkeypatch
):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    theirs = actions("fragment-insertion")
    tree, placements = theirs["sepp"](sequences, database, debug=True)
    placements.validate()
    assert "budwood" in placements.view(dict)["metadata"]["invocation"]
    check_for_unifrac(tree, *theirs["filter_features"](counts, tree), reads)
    (found,) = theirs["classify_otus_experimental"](sequences, tree, taxonomy)
    assert list(found.view(pd.Series).index) == list(reads)[:-1]


def test_demultiplexed_reads_as_qiime_packs_them(world):
    for sample in ("a_1", "b"):
        Path(f"{sample}.fq").write_text(fastq_text(world.reads(len(sample))))
    rows = [f"{sample}\t{Path(f'{sample}.fq').absolute()}\n" for sample in ("a_1", "b")]
    Path("manifest").write_text("".join(["sample-id\tabsolute-filepath\n", *rows]))
    kind, view = "SampleData[SequencesWithQuality]", "SingleEndFastqManifestPhred33V2"
    path = Artifact.import_data(kind, "manifest", view).save("demux.qza")
    samples = budwood.profile(path, reference=world.folder).samples
    assert {name: own.counts.placed for name, own in samples.items()} == {"a_1": 3, "b": 1}
