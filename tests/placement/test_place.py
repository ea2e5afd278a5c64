import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from support import codes, evolve, random_tree, tip_distances

from benchmarks.huge.exhaustive import place_on_every_edge
from budwood.core.alphabet import COMPLEMENT, GAP, UNKNOWN
from budwood.core.sequences import Batch
from budwood.formats.newick import parse_newick
from budwood.likelihood.posteriors import Posteriors
from budwood.likelihood.spec import parse_model
from budwood.placement.costs import EXCESS_UNIT
from budwood.placement.graft import graft
from budwood.placement.nearest import find_nearest_tips
from budwood.placement.place import Placements, place
from budwood.placement.screen import screen
from budwood.placement.segments import BLOCK
from budwood.placement.sites import AlignedReads, Sites
from budwood.placement.tables import build_placer
from budwood.placement.window import letter_chances

GTR = parse_model("GTR{0.8/2.1/1.4/0.8/3.5/1}+FU{0.25/0.23/0.32/0.2}+G4m{0.7}").model
JC = parse_model("JC+G4m{1.0}").model
MODELS = [GTR, parse_model("HKY{1/4}+FU{0.3/0.2/0.2/0.3}+IU{0.2}+G4m{1.5}").model]
MODELS += [parse_model("LG+G4m{1.0}").model, parse_model("K80{1/6}+G4m{0.15}").model]


def exact_likelihood(tree, alignment, model, query, edge, distal, pendant):
    """Felsenstein's pruning over the whole tree, with the query hung on one edge."""
    allowed = model.alphabet.allowed.astype(float)
    total = 0
    for rate, weight in zip(model.rates, model.weights, strict=True):
        lengths = np.append(tree.length[:-1], [distal, pendant, tree.length[edge] - distal])
        *steps, lower, stalk, upper = model.transitions(rate * lengths).transpose(0, 2, 1)
        below = np.ones((len(tree), alignment.shape[1], model.alphabet.size))
        below[tree.tips] = allowed[alignment]
        for node in range(tree.root):
            message = below[node] @ steps[node]
            if node == edge:
                message = (below[node] @ lower * (allowed[query] @ stalk)) @ upper
            below[tree.parent[node]] *= message
        total += weight * below[-1] @ model.frequencies
    return np.log(total).sum()


def held_out(tips, width, seed, states=4, mean_length=0.05, queries=1):
    """Return a reference, the rows of tips pruned from it, and the full tree."""
    rng = np.random.default_rng(seed)
    full = random_tree(tips + queries, rng, mean_length)
    rows = evolve(full, width, rng, states, deletions=0.03)
    kept = rng.permutation(tips + queries) >= queries
    return full.keep_tips(kept)[0], rows[kept], rows[~kept], full, kept


@pytest.mark.parametrize("model", MODELS, ids=["GTR+G", "HKY+I+G", "LG+G", "K80+G, very uneven"])
@pytest.mark.parametrize("seed", range(3))
def test_optima_agree_with_the_exact_likelihood(model, seed):
    tree, alignment, (query,), *_ = held_out(7, 120, seed, model.alphabet.size)
    alignment[:, 50] = GAP
    query[:20], query[30], query[31] = GAP, UNKNOWN, model.alphabet.size + 1
    found = place(build_placer(tree, alignment, model), Sites.from_rows(query[None]))

    def exact(edge, point):
        return exact_likelihood(tree, alignment, model, query, edge, *point)

    best = []
    for edge in range(tree.root):
        bounds = [(0, tree.length[edge]), (1e-6, 2)]
        start = [tree.length[edge] / 2, 0.05]
        best.append(-minimize(lambda x, e=edge: -exact(e, x), start, bounds=bounds, tol=1e-7).fun)
    weights = np.exp(best - np.logaddexp.reduce(best))
    assert weights[found.edge].sum() > 0.99
    assert found.weight == pytest.approx(weights[found.edge], abs=0.05)
    for edge, likelihood, _, *point in zip(*found.best_rows()[1:], strict=True):
        assert likelihood == pytest.approx(best[edge], abs=0.35)
        assert exact(edge, point) == pytest.approx(best[edge], abs=0.15)


def test_the_likelihood_holds_over_thousands_of_gentle_differences():
    """Their product is beyond a float32. Columns repeat, so the exact value is a multiple."""
    tree, alignment, (query,), *_ = held_out(6, 600, 2, mean_length=0.1)
    placer = build_placer(tree, np.tile(alignment, 100), JC)
    found = place(placer, Sites.from_rows(np.tile(query, (1, 100))))
    edge, likelihood, _, *point = (field[0] for field in found[1:])
    exact = exact_likelihood(tree, alignment, JC, query, edge, *point)
    assert likelihood / 100 == pytest.approx(exact, abs=0.5)


def test_one_posterior_serves_all_rates_on_a_large_tree():
    tree, alignment, queries, *_ = held_out(150, 300, 0, queries=3)
    found = place(build_placer(tree, alignment, GTR), Sites.from_rows(queries))
    for query, row in zip(queries, found.offsets, strict=False):
        edge, likelihood, _, *point = (field[row] for field in found[1:])
        exact = exact_likelihood(tree, alignment, GTR, query, edge, *point)
        assert likelihood == pytest.approx(exact, abs=0.5)


@pytest.fixture(scope="module")
def large():
    tree, alignment, queries, full, kept = held_out(400, 600, 0, queries=60)
    for query, start in zip(queries, range(0, 420, 7), strict=True):
        query[:start] = query[start + 180 :] = GAP
    return tree, build_placer(tree, alignment, JC), Sites.from_rows(queries), full, kept


def every_cost(placer, columns, letters):
    """Add up the screen's tables for every segment."""
    costs, segments = placer.costs, placer.segments
    columns = placer.column[columns]
    cells = (columns // 16 * costs.letters + letters) * 16 + columns % 16
    marked = np.unpackbits(costs.marks[:, :, 0].copy().view(np.uint8), axis=1, bitorder="little")
    rows = costs.excess[(marked * marked.cumsum().reshape(marked.shape))[:, cells]]
    excess = np.concatenate([rows % 16, rows // 16], axis=2).sum(axis=1, dtype=int)
    lane = np.arange(len(segments.block)) - segments.block_starts[segments.block]
    bounds = costs.bounds[cells].sum(axis=0, dtype=int)
    return (bounds[segments.block] + EXCESS_UNIT * excess[segments.block, lane])[:-1]


@pytest.mark.parametrize(("tips", "states", "most"), [(2500, 4, 256), (2500, 4, 5), (150, 20, 256)])
def test_screen_finds_what_scoring_every_segment_does(tips, states, most):
    tree, alignment, queries, *_ = held_out(tips, 90, 2, states, 0.02, queries=25)
    placer = build_placer(tree, alignment, GTR if states == 4 else MODELS[2])
    sites = Sites.from_rows(queries)
    shortlist = screen(placer, sites, most=most)
    for query, listed in enumerate(np.split(shortlist.segments, shortlist.offsets[1:-1])):
        costs = every_cost(placer, *sites.take(np.array([query]))[:2])
        assert 0 < len(listed) <= most and (np.diff(listed) > 0).all()
        assert sorted(costs[listed]) == sorted(costs)[: len(listed)]
        assert costs[shortlist.cheapest[query]] == costs.min()
        assert len(listed) == most or np.sum(costs <= costs.min() + 72) <= len(listed)


def test_too_many_ties_are_sampled_from_the_whole_tree():
    tree = random_tree(3000, np.random.default_rng(0), 1e-4)
    alignment = np.tile(codes("ACGTTGCA" * 10), (3000, 1))
    found = place(build_placer(tree, alignment, GTR), Sites.from_rows(alignment[:1]))
    assert np.histogram(found.edge, 8, (0, len(tree)))[0] == pytest.approx([32] * 8, abs=2)


def test_the_search_ends_where_optimising_every_edge_does(large):
    _, placer, sites, *_ = large
    found, best = place(placer, sites), place_on_every_edge(placer, sites)
    top, true_top = found.offsets[:-1], best.offsets[:-1]
    assert found.likelihood[top] == pytest.approx(best.likelihood[true_top], abs=0.01)
    assert np.abs(found.weight[top] - best.weight[true_top]).mean() < 0.005


@pytest.mark.parametrize("model", [GTR, MODELS[2]], ids=["DNA", "protein"])
def test_changes_give_back_the_posteriors(model):
    size = model.alphabet.size
    tree, alignment, *_ = held_out(200, 150, 3, size, 0.004)
    placer, rng = build_placer(tree, alignment, model), np.random.default_rng(0)
    edges = np.arange(tree.root, dtype=np.int32)
    letters = rng.integers(size, size=(len(edges), 150), dtype=np.uint8)
    letters[:, ::2] = alignment[0, ::2] % size
    posteriors = Posteriors(tree, alignment, model)
    slabs = [posteriors.slab(first)[2].copy() for first in range(0, 150, 16)]
    at = np.concatenate(slabs, axis=2)[:, :, :150]
    ends = np.maximum(at[edges], at[tree.parent[edges]])
    expected = np.take_along_axis(ends, letters[:, None], axis=1).ravel()
    found = letter_chances(placer, Sites.from_rows(letters), edges)
    assert found == pytest.approx(expected, rel=0.2, abs=1e-4)
    assert len(placer.states.changes) < len(placer.segments.edge) * 150 / 4


def test_blocks_hold_every_point_once(large):
    segments = large[1].segments
    assert segments.block_starts[[0, -1]].tolist() == [0, len(segments.edge)]
    assert 0 < np.diff(segments.block_starts).min() <= np.bincount(segments.block).max() <= BLOCK


def test_fragments_of_pruned_tips_return_to_their_place(large):
    tree, placer, sites, full, kept = large
    found = place(placer, sites)
    best = found.offsets[:-1]
    names = [name for name, stays in zip(full.tip_names, kept, strict=True) if not stays]
    grafted = graft(tree, names, found.edge[best], found.distal[best], found.pendant[best])
    true, placed = tip_distances(full), tip_distances(grafted)
    errors = [
        np.mean([abs(true[name, tip] - placed[name, tip]) for tip in tree.tip_names])
        for name in names
    ]
    assert np.mean(errors) < 0.03  # The mean branch is 0.05 long.


@settings(max_examples=20)
@given(st.lists(st.integers(0, 59), min_size=1, max_size=8))
def test_a_placement_does_not_depend_on_the_other_queries(large, picks):
    _, placer, sites, *_ = large
    together = place(placer, sites.take(np.array(picks)))
    alone = [place(placer, sites.take(np.array([pick]))) for pick in picks]
    for field in range(1, len(together)):
        assert together[field].tolist() == np.concatenate([one[field] for one in alone]).tolist()


def test_threads_build_the_same_tables():
    tree, alignment, *_ = held_out(30, 100, 1)
    one, three = (build_placer(tree, alignment, GTR, threads) for threads in (1, 3))
    for own, other in zip((*one.states, *one.costs), (*three.states, *three.costs), strict=True):
        assert np.array_equal(own, other)
    assert one.log_likelihood == three.log_likelihood


def test_placement_can_be_confined_to_a_piece(large):
    tree, placer, sites, *_ = large
    piece = (np.arange(len(tree)) // 100).astype(np.int32)
    wanted = np.arange(len(sites.lengths), dtype=np.int32) % 5
    found = place(placer, sites, piece, wanted)
    assert (piece[found.edge] == np.repeat(wanted, np.diff(found.offsets))).all()


def test_tied_edges_share_their_weight_and_the_central_one_comes_first():
    tree = parse_newick("(((A:.01,B:.01):.01,(C:.01,D:.01):.01):.01,E:.01,Z:1);")
    alignment = np.tile(codes("ACGTTGCA" * 10), (6, 1))
    alignment[5, ::2] = 1
    found = place(build_placer(tree, alignment, GTR), Sites.from_rows(alignment[:1]))
    assert len(set(found.weight[:7])) == 1
    assert found.edge[0] not in tree.tips


def test_sites_follow_the_reference_strand_and_drop_what_mates_dispute():
    reads = Batch.from_rows(np.array([codes("ACNGT"), COMPLEMENT[codes("GATCC")][::-1]]))
    columns = np.array([-1, 3, 4, 5, 6, 9, 8, 7, 6, 5], np.int32)
    both = AlignedReads(reads.data, reads.offsets, columns, np.array([1, -1], np.int8)).sites()
    merged = both.take(np.array([0])).merge(both.take(np.array([1])))
    assert merged.columns.tolist() == [3, 5, 7, 8, 9]
    assert merged.codes.tolist() == codes("CGTCC").tolist()


def test_pooling_adds_weights_by_edge():
    rows = np.array([4, 2, 2, 7, 1]), np.arange(5.0), np.array([0.6, 0.4, 0.9, 0.1, 1])
    found = Placements(np.array([0, 2, 4, 5]), *rows, np.zeros(5), np.zeros(5))
    pooled = found.pool(np.array([0, 0, 1]), np.array([0.48, 0.48, 0.97]))
    assert pooled.offsets.tolist() == [0, 3, 4]
    assert pooled.edge.tolist() == [2, 4, 7, 1]
    assert pooled.weight == pytest.approx([0.65, 0.3, 0.05, 1])


@given(st.integers(0, 10_000))
def test_nearest_tip_agrees_with_distances_on_the_grafted_tree(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(7, rng)
    edge = rng.integers(tree.root, size=1)
    distal, pendant = tree.length[edge] * rng.random(), rng.random(1)
    distances = tip_distances(graft(tree, ["query"], edge, distal, pendant))
    (tip,), (distance,) = find_nearest_tips(tree).of(edge, distal, pendant)
    assert distance == pytest.approx(min(distances["query", t] for t in tree.tip_names), abs=1e-5)
    assert distance == pytest.approx(distances["query", tree.tip_names[tip]], abs=1e-5)
