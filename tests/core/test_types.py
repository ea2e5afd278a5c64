import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import codes, random_tree, text, tip_distances

from budwood.core.alphabet import COMPLEMENT, DNA, INVALID, PROTEIN, guess_alphabet
from budwood.core.sequences import Batch
from budwood.core.taxonomy import NO_TAXON, Lineage, Taxonomy
from budwood.core.workers import ordered_map


def test_nucleotide_codes():
    assert text(codes("acguRn.~-")) == "ACGTRN---"
    assert text(COMPLEMENT[codes("ACGTRYKMBVDHSWN-")]) == "TGCAYRMKVBHDSWN-"
    assert DNA.allowed[codes("R")].tolist() == [[1, 0, 1, 0]]
    assert codes("E") == INVALID


def test_rare_amino_acids_are_ambiguous_or_unknown():
    allowed = PROTEIN.allowed[codes("MKJLUBZOXV", PROTEIN)].sum(axis=1)
    assert allowed.tolist() == [1, 1, 2, 1, 20, 2, 2, 20, 20, 1]


@pytest.mark.parametrize(
    ("letters", "alphabet"),
    [("." * 900 + "ACGU", DNA), ("NNNNNNNA", DNA), ("MEEFLPQ", PROTEIN), ("MKVSAGHRD", PROTEIN)],
)
def test_alphabet_is_recognised(letters, alphabet):
    assert guess_alphabet(np.frombuffer(letters.encode(), np.uint8)) is alphabet


@given(st.lists(st.text("ACGT-", max_size=6), min_size=1, max_size=6), st.data())
def test_batch_agrees_with_a_list(rows, data):
    picks = data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=5))
    batch = Batch.join([row.encode() for row in rows]).encode(DNA)
    found = batch.without_gaps().take(np.array(picks, int))
    assert [text(found[i]) for i in range(len(found))] == [rows[i].replace("-", "") for i in picks]


@given(st.integers(0, 1000), st.lists(st.booleans(), min_size=3, max_size=12).filter(any))
def test_pruning_keeps_order_and_distances(seed, wanted):
    tree = random_tree(len(wanted), np.random.default_rng(seed))
    pruned, old = tree.keep_tips(np.array(wanted))
    assert old[pruned.tips].tolist() == tree.tips[wanted].tolist()
    assert 1 not in np.diff(pruned.child_offsets)
    before = tip_distances(tree)
    for pair, distance in tip_distances(pruned).items():
        assert distance == pytest.approx(before[pair])


def test_taxa_of_one_name_are_told_apart_by_lineage():
    taxonomy = Taxonomy.from_lineages(
        [Lineage(["A", "X"], [2, 7]), Lineage(["B", "X", ""]), Lineage([])]
    )
    assert taxonomy.lineages == ["d__A", "d__A; p__X", "d__B", "d__B; p__X", "Unassigned"]
    assert taxonomy.taxid.tolist() == [2, 7, 0, 0]
    assert taxonomy.of_tip[:, 1:3].tolist() == [[1, NO_TAXON], [3, NO_TAXON], [NO_TAXON] * 2]


@pytest.mark.parametrize("threads", [1, 3])
def test_ordered_map_keeps_order(threads):
    assert list(ordered_map(abs, range(0, -50, -1), threads)) == list(range(50))
