"""Each kernel beside a plain version of it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import bases, fasta, fastq_text, turn

from budwood.core.alphabet import DNA, PROTEIN, UNKNOWN
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.core.taxonomy import Lineage, Taxonomy
from budwood.core.translation import CODONS, STOP
from budwood.ensemble.viterbi import BIT, EMIT
from budwood.formats import packed
from budwood.formats.reads import read_reads
from budwood.jobs.genomes import find_markers
from budwood.reference import cutting, frameshifts, mixture
from budwood.reference.genes import Family, GeneFinder
from budwood.reference.origins import Origins
from budwood.reference.prefilter import build_prefilter, find_loci, sift

NAMES = st.sampled_from(["a", "b/1", "b/2", "c d", "e\tf", "é", "@", "+x", "g.1", "g.2"])
RECORDS = st.lists(st.tuples(NAMES, st.text("ACGTn-", max_size=70)), max_size=8)
DAMAGE = st.sampled_from(["", "", "\n", "\r", " ", ">", "@", "+", ";", "\x00", "\ufeff", "A"])


def outcome(read):
    try:
        rows = [
            row
            for each in read()
            for row in zip(
                *(each.ids, each.sequences),
                *(
                    x or [b""] * len(each)
                    for x in (each.qualities, each.mates, each.mate_qualities)
                ),
                strict=True,
            )
        ]
    except InputError as error:
        return str(error)
    return rows


@settings(max_examples=400)
@given(RECORDS, st.sampled_from(["q", "a", "wrapped", "pair", "interleaved"]), DAMAGE, st.data())
def test_packed_reads_are_those_of_the_general_reader(
    tmp_path_factory, records, kind, damage, data
):
    paths = [tmp_path_factory.getbasetemp() / name for name in ("first", "second")]
    mates = [(name.replace("1", "2"), letters[::-1]) for name, letters in records]
    text = {
        "a": "".join(f">{name}\n{letters}\n" for name, letters in records),
        "wrapped": "".join(
            f">{name}\n{letters[:33]}\n{letters[33:]}\n" for name, letters in records
        ),
        "interleaved": fastq_text([r for pair in zip(records, mates, strict=True) for r in pair]),
    }.get(kind, fastq_text(records))
    at, lost = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 0, 0, 1, 999]))
    text = (text[:at] + damage + text[at + lost :]).replace(
        "\n", data.draw(st.sampled_from(["\n", "\r\n"]))
    )
    paths[0].write_bytes(text.encode())
    paths[1].write_bytes(fastq_text(mates).encode())
    files = paths[: 1 + (kind == "pair")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packed, "_BLOCK", data.draw(st.sampled_from([7, 100, 10_000])))
        found = outcome(lambda: (each.unpack() for each in packed.read_packed(*files)))
    assert found == outcome(lambda: read_reads(*files))


def test_plain_files_need_no_general_reader(tmp_path):
    for text in ("@a/1 x\r\nAC\r\n+\r\nII\r\n@b\r\n\r\n+b\r\n\r\n\r\n", ">a/1\tx\nA\n\nC\n>b"):
        (tmp_path / "r").write_bytes(text.encode())
        reads = [each.unpack() for each in packed._read_plain(tmp_path / "r", None)]
        assert [x for each in reads for x in zip(each.ids, each.sequences, strict=True)] == [
            *(("a/1", b"AC"), ("b", b""))
        ]


def spans(texts):
    return Batch.join([text.encode() for text in texts]).spans


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN])
def test_prefilter_finds_every_window_of_a_tip_and_little_else(organisms, alphabet):
    rows = (organisms.genes if alphabet is DNA else organisms.proteins)["long"].values()
    codes = Batch.join([row.encode() for row in rows]).encode(alphabet).data.reshape(len(rows), -1)
    prefilter = build_prefilter({4: lambda: codes}, alphabet, codes.size)
    gene, rng = organisms.genes["long"]["t5"], np.random.default_rng(0)
    windows = [gene[at : at + 45] for at in range(len(gene) - 45)]
    loci = find_loci(prefilter, spans([*windows, *map(turn, windows)]), DNA)
    assert loci.query.tolist() == list(range(2 * len(windows))) and set(loci.marker) == {4}
    assert loci.reverse.tolist() == [False] * len(windows) + [True] * len(windows)
    at_a_seam = [bases(at, rng) + gene[:45] for at in range(4040, 4110)]
    assert sift([prefilter], spans(at_a_seam), DNA)[0].all()
    assert sift([prefilter], spans(bases(150, rng) for _ in range(3000)), DNA)[0].mean() < 0.003


def plain_score(emissions, dna, moves):
    """Return the best local score; `emissions` is (residue, state), and its last row neutral."""

    def emitted(triplets):
        residues = (CODONS.reshape(32, 32, 32)[tuple(each)] for each in triplets)
        rows = [emissions[min(r, 20)] - frameshifts._STOP_COST * (r == STOP) for r in residues]
        return np.max(rows, axis=0)

    shape, gap, more = (
        (len(dna) + 1, emissions.shape[1] + 1),
        frameshifts._OPEN,
        frameshifts._EXTEND,
    )
    (match, insert, delete), best = np.full((3, *shape), -np.inf), np.zeros(shape)
    for row in range(1, len(dna) + 1):
        for size in range(1, min(row, 5) + 1):
            own = dna[row - size : row]
            triplets = {
                2: [[*own[:at], base, *own[at:]] for at in range(3) for base in range(4)],
                3: [own],
                4: [own[:at] + own[at + 1 :] for at in range(4)],
            }.get(size, [[UNKNOWN] * 3])
            score = best[row - size, :-1] + emitted(triplets) + moves[size]
            match[row, 1:] = np.maximum(match[row, 1:], score)
        if row >= 3:
            insert[row] = np.maximum(match[row - 3] - gap, insert[row - 3] - more)
        for state in range(2, shape[1]):
            delete[row, state] = max(match[row, state - 1] - gap, delete[row, state - 1] - more)
        best[row] = np.max([match[row], insert[row], delete[row], best[row]], axis=0)
    return max(match.max(), 0)


@pytest.fixture
def translate(references):
    prepared = references["protein"].markers[0].prepare()
    profiles, tip = prepared.index.ensemble.profiles, prepared.tree.tip_names.index("t3")
    model = prepared.index.ensemble.piece[prepared.tree.tips[[tip]]]
    blocks = profiles.scores[profiles.first_block[model[0]] :, EMIT:].astype(np.int64)
    emissions = np.hstack(list(blocks))[:, : profiles.length[model[0]]]

    def run(letters):
        dna = Batch.join([letters.encode()]).encode(DNA)
        found = frameshifts.translate_along(profiles, model, dna)
        clean, noisy = (plain_score(emissions, dna.data.tolist(), m) for m in frameshifts._MOVES)
        assert found.score[0] * BIT == max(clean, noisy - frameshifts._NOISE_PENALTY)
        return PROTEIN.decode(found.peptides.data).tobytes().decode()

    return run


def test_translation_follows_frameshifts_and_gaps(organisms, translate):
    gene, protein = organisms.genes["short"]["t3"], organisms.proteins["short"]["t3"]
    assert translate("TAAC" + gene + "TAAG") == protein
    assert translate(gene[:90] + gene[150:]) == protein[:30] + protein[50:]
    assert translate(gene[:90] + "GGG" * 5 + gene[90:]) == protein[:30] + "G" * 5 + protein[30:]
    for shifted in (gene[:100] + gene[101:], gene[:100] + "A" + gene[100:]):
        found = translate(shifted)
        assert (found[:31], found[36:], found.count("X")) == (protein[:31], protein[36:], 1)
    assert "X" in translate("".join(x for at, x in enumerate(gene) if at % 13))
    assert translate("AC") == ""


def test_mixture_shares_ties_and_allows_for_length():
    def taxonomy(*lineages):
        return Taxonomy.from_lineages(
            Lineage([domain, *"pcofg", name]) for domain, name in lineages
        )

    both, one = taxonomy("Ba", "Bb", "Ac"), taxonomy("Bb", "Ba")
    catalogue = mixture.catalogue_taxa([both, one], [np.full(3, 100), np.full(2, 300)])
    a, b, c = both.of_tip[:, -1]
    reads = [[a]] * 3000 + [[b]] * 1000 + [[a, b]] * 4000 + [[c]] * 2000
    taxon = np.concatenate(reads)
    offsets = np.cumsum([0, *map(len, reads)])
    origins = Origins.certain(taxon)._replace(offsets=offsets)
    states, ones = mixture.states_of(catalogue, 0, origins), np.ones(len(reads))
    block = mixture.Observations(offsets, states, origins.likelihood, ones, ones, origins.novel)
    found = mixture.estimate(catalogue, lambda: [block], shares_out=True)
    pooled = catalogue.pooled[0][[a, b, c]]
    assert found.reads[pooled] == pytest.approx([6000, 2000, 2000], rel=0.002)
    assert found.depth[pooled] == pytest.approx([15, 5, 20], rel=0.002)


def test_twins_get_equal_shares_even_if_reads_name_only_one():
    taxonomy = Taxonomy.from_lineages([Lineage([*"dpcofg", name]) for name in "abc"])
    catalogue = mixture.catalogue_taxa([taxonomy], [np.full(3, 100)])
    catalogue = mixture.with_twins(catalogue, [taxonomy], [[b"x", b"y", b"x"]])
    species = taxonomy.of_tip[:, -1]
    origins, ones = Origins.certain(np.repeat(species, [0, 30, 70])), np.ones(100)
    states = mixture.states_of(catalogue, 0, origins)
    block = mixture.Observations(
        origins.offsets, states, origins.likelihood, ones, ones, origins.novel
    )
    found = mixture.estimate(catalogue, lambda: [block], shares_out=True)
    assert found.reads[species] == pytest.approx([35, 30, 35])


@pytest.mark.parametrize(("own_novelty", "is_named"), [(0.35, False), (0.05, True)])
def test_conserved_reads_of_a_novel_species_do_not_name_its_sister(own_novelty, is_named):
    taxonomy = Taxonomy.from_lineages([Lineage([*"dpcofg", name]) for name in "ab"])
    catalogue = mixture.catalogue_taxa([taxonomy], [np.full(2, 100)])
    genus, sister = taxonomy.of_tip[0, -2:]
    novel = np.zeros((200, 7), np.float32)
    novel[:, -1] = np.repeat([own_novelty, 0.95], [80, 120])
    likelihood = np.repeat(np.float32([[0.95, 0.05], [0.05, 0.95]]), [80, 120], axis=0).ravel()
    origins = Origins.certain(np.tile([sister, genus], 200))
    states, ones = mixture.states_of(catalogue, 0, origins), np.ones(200)
    block = mixture.Observations(np.arange(0, 401, 2), states, likelihood, ones, ones, novel)
    found = mixture.estimate(catalogue, lambda: [block], shares_out=True, by_protein=True)
    assert found.reads[[sister, genus]] == pytest.approx([78, 122] if is_named else [0, 200], abs=3)


@pytest.mark.parametrize("kind", ["genes", "proteins"])
def test_a_genome_gives_its_markers(organisms, tmp_path, kind):
    rng, known = np.random.default_rng(0), getattr(organisms, kind)
    families = {
        m: [(t, x.encode()) for t, x in own.items() if t != "t7"] for m, own in known.items()
    }
    rna = bases(900, rng)
    families["rna"] = [
        (str(n), (rna[:n] + "A" + rna[n + 1 :]).encode()) for n in range(100, 900, 99)
    ]
    contigs = {"a": organisms.genome("t7").lower(), "b": bases(2000, rng).join([rna, turn(rna)])}
    genomes = {
        "whole": fasta(tmp_path / "whole.fna", contigs),
        "part": fasta(tmp_path / "part.fna", {"a": turn(organisms.genome("t9", ["long"]))}),
        "blank": fasta(tmp_path / "blank.fna", {}),
    }
    expected = {marker: [("whole", own["t7"].encode())] for marker, own in known.items()}
    expected["long"].append(("part", known["long"]["t9"].encode()))
    assert find_markers(families, genomes) == expected | {"rna": [("whole", rna.encode())] * 2}
    with pytest.raises(InputError, match="must be DNA"):
        find_markers(families, {"p": fasta(tmp_path / "p.fna", organisms.proteins["long"])})


def test_a_gene_beside_a_scaffold_gap_is_cut_from_it(organisms, monkeypatch):
    longest, translate_along = [], cutting.translate_along

    def noting(profiles, models, dna):
        longest.append(dna.lengths.max())
        return translate_along(profiles, models, dna)

    monkeypatch.setattr(cutting, "translate_along", noting)
    members = Batch.join([letters.encode() for letters in organisms.proteins["long"].values()])
    finder = GeneFinder({0: Family(members.encode(PROTEIN), PROTEIN)})
    scaffold = "N" * 300_000 + organisms.genes["long"]["t7"][:-3] + "N" * 300_000
    [(_, found)] = finder(Batch.join([scaffold.encode()]))
    assert organisms.proteins["long"]["t7"][:-1].encode() in found and max(longest) < 5000


@pytest.mark.parametrize("text", ["", "A", "N" * 9000, "A" * 9000, "AC" * 5000, "-" * 50, "é" * 50])
def test_the_prefilter_passes_no_filler(organisms, text):
    for alphabet, rows in ((DNA, organisms.genes), (PROTEIN, organisms.proteins)):
        codes = Batch.join([row.encode() for row in rows["long"].values()]).encode(alphabet)
        tips = codes.data.reshape(len(codes), -1)
        prefilter = build_prefilter({0: lambda tips=tips: tips}, alphabet, tips.size)
        reads = Batch.join([text.encode(), organisms.genes["long"]["t1"].encode(), text.encode()])
        assert find_loci(prefilter, reads.spans, DNA).query.tolist() == [1]
