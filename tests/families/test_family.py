import gzip
import json
import shutil
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import codes, evolve, random_tree, text
from world import contents

import budwood
from budwood.cli.main import main
from budwood.core.alphabet import DNA, GAP, PROTEIN
from budwood.core.checkpoints import Checkpoints
from budwood.core.errors import InputError
from budwood.core.sequences import Batch
from budwood.core.translation import six_frames
from budwood.ensemble.composition import ENTER, LEAVE, PRIOR_WEIGHTS, WINDOWS, composition_discount
from budwood.families.estimates import substitution
from budwood.families.models import Splitting, nested_models
from budwood.families.peptides import SHORTEST, find_peptides
from budwood.families.search import score_families
from budwood.formats import files
from budwood.formats.families import read_families
from budwood.jobs import resuming

build, classify = budwood.family.build, budwood.family.classify
BACKGROUND = substitution(PROTEIN)[0] / substitution(PROTEIN)[0].sum(dtype=np.float64)


def simulate(seed, tips=48, width=120, length=0.15):
    rng = np.random.default_rng(seed)
    rows = evolve(random_tree(tips, rng, length), width, rng, states=20, deletions=0.01)
    return {f"f{seed}_{at}": text(row, PROTEIN) for at, row in enumerate(rows)}


def bare(rows):
    return {name: row.replace("-", "") for name, row in rows.items()}


def fasta(rows):
    return "".join(f">{name}\n{row}\n" for name, row in rows.items())


def stockholm(rows, *features):
    lines = [*(f"#=GF {it}" for it in features), *(f"{name} {row}" for name, row in rows.items())]
    return "\n".join(["# STOCKHOLM 1.0", *lines, "//\n"])


def translate(dna):
    return text(six_frames(Batch.join([dna.encode()]).encode(DNA))[0], PROTEIN)


def gene(protein):
    codon = {translate("".join(bases)): "".join(bases) for bases in product("ACGT", repeat=3)}
    return "".join(codon[residue] for residue in protein)


def reverse_complement(dna):
    return dna.translate(str.maketrans("ACGT", "TGCA"))[::-1]


FAMILIES = {f"f{seed}": simulate(seed) for seed in range(12)}
TRAINING = {
    family: {name: row for at, (name, row) in enumerate(rows.items()) if at % 4}
    for family, rows in FAMILIES.items()
}
HELD_OUT = bare({name: row for rows in FAMILIES.values() for name, row in [*rows.items()][::4]})
MEMBER = HELD_OUT["f3_0"]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return build(TRAINING, tmp_path_factory.mktemp("families") / "db")


def one(database, sequence, **options):
    (row,) = classify(database, {"q": sequence}, **options)
    return row


@pytest.mark.parametrize(("parts", "floor"), [(1, 1.0), (4, 0.95)])
def test_held_out_members_and_their_fragments_find_their_family(database, parts, floor):
    queries = {name: row[-len(row) // parts :] for name, row in HELD_OUT.items()}
    rows = list(classify(database.folder, queries))
    assert [row.id for row in rows] == list(queries)
    assert np.mean([row.family == row.id.split("_")[0] for row in rows]) >= floor


def test_a_domain_is_found_among_other_residues_however_biased(database):
    alone, inside = one(database, MEMBER), one(database, "Q" * 300 + MEMBER + "SP" * 200)
    assert inside.family == "f3"
    assert inside.bit_score == pytest.approx(alone.bit_score, rel=0.1)


@pytest.mark.parametrize("length", [20, 200])
def test_e_values_do_not_understate_chance(database, length):
    draws = np.random.default_rng(length).choice(20, (2000, length), p=BACKGROUND)
    queries = {f"q{at}": text(row, PROTEIN) for at, row in enumerate(draws)}
    found = np.array([row.e_value or np.inf for row in classify(database, queries)])
    assert all(np.mean(found <= limit) <= limit for limit in (0.3, 0.02, 0.002))


def test_low_complexity_gets_no_family_even_one_that_shares_it():
    rich = {name: row[:60] + "Q" * 40 + row[60:] for name, row in TRAINING["f0"].items()}
    database = build(TRAINING | {"f0": rich})
    rng = np.random.default_rng(0)
    biased = "".join(rng.choice(list("QQQQQQPHS"), 300))
    assert one(database, biased).family is None
    assert one(database, next(iter(bare(rich).values()))).family == "f0"


def test_results_do_not_depend_on_batch_order_or_threads(database):
    queries = [*HELD_OUT.items(), ("gene", gene(MEMBER)), ("short", MEMBER[:14])] * 8
    together = list(classify(database, queries, threads=1))
    assert list(classify(database, queries[::-1], threads=3)) == together[::-1]
    assert [next(iter(classify(database, [it]))) for it in queries[-4:]] == together[-4:]


def test_the_filters_keep_what_a_search_of_every_family_finds(database):
    peptides = Batch.join([row[:45].encode() for row in HELD_OUT.values()]).encode(PROTEIN)
    peptide, family = np.indices((len(peptides), len(database))).reshape(2, -1)
    discount = composition_discount(peptides, database.library.background)
    every = score_families(database.library, peptides, discount, family, peptide)
    every = every.reshape(len(peptides), -1)
    rows = list(classify(database, {name: row[:45] for name, row in HELD_OUT.items()}))
    strong = np.flatnonzero(every.max(1) > 15)
    assert len(strong) > 130
    assert [rows[at].bit_score for at in strong] == pytest.approx(every.max(1)[strong], abs=0.051)


def test_the_runner_up_is_the_sister_family():
    rows = [*simulate(20, length=0.08).items()]
    database = build(TRAINING | {"left": rows[1:24], "right": rows[24:]})
    found = one(database, rows[0][1])
    assert (found.family, found.runner_up) == ("left", "right")
    assert found.bit_score > found.runner_up_bit_score > 20
    refused = one(database, rows[0][1], evalue=1e-300)
    assert (refused.family, refused.runner_up, refused.status) == (None, "left", "no_family")


@pytest.mark.parametrize("shift", range(3))
def test_nucleotides_are_translated_on_both_strands(database, shift):
    dna = "C" * shift + "TAA" + gene(MEMBER) + "TGA"
    spellings = [dna, reverse_complement(dna), dna.replace("T", "U").lower()]
    rows = [one(database, it) for it in spellings]
    assert [row.frame for row in rows] == [shift + 1, -shift - 1, shift + 1]
    assert {(row.family, row.bit_score) for row in rows} == {
        ("f3", one(database, MEMBER).bit_score)
    }


def test_a_pair_is_one_query(database):
    (row,) = classify(database, [("pair", "TAA" * 20, reverse_complement(gene(MEMBER[:50])))])
    assert (row.family, row.frame) == ("f3", -1)


@settings(max_examples=40)
@given(st.lists(st.text("ACGTN", max_size=200), min_size=1, max_size=4))
def test_peptides_are_the_long_runs_between_stops(genes):
    every = np.ones(len(genes), np.bool_)
    found = find_peptides(Batch.join([it.encode() for it in genes]), every, every)
    expected = []
    for (query, dna), strand, shift in product(enumerate(genes), (1, -1), range(3)):
        bases = (dna if strand == 1 else reverse_complement(dna))[shift:]
        triplets = [bases[at : at + 3] for at in range(0, len(bases) - 2, 3)]
        runs = "".join("*" if it in ("TAA", "TAG", "TGA") else it for it in triplets).split("*")
        frame = strand * (shift + 1)
        expected += [(query, frame, translate(it)) for it in runs if len(it) >= 3 * SHORTEST]
    residues = [text(found.residues[at], PROTEIN) for at in range(len(found.query))]
    assert list(zip(found.query, found.frame, residues, strict=True)) == expected


def test_rare_amino_acids_are_accepted_in_families_and_queries():
    rare = {name: row[:50] + "MKJLUBZOXV" + row[50:] for name, row in TRAINING["f1"].items()}
    database = build({"aligned": rare, "raw": bare(TRAINING["f2"]) | {"odd": "MKJLUBZOXV*"}})
    assert one(database, "MKJLUBZOXV" + HELD_OUT["f1_0"] + "*").family == "aligned"
    assert one(database, HELD_OUT["f2_0"]).family == "raw"


def test_every_query_has_a_row_and_a_reason(database):
    queries = {
        "classified": "..." + MEMBER[:30].lower() + "--" + MEMBER[30:],
        "empty": "--XX",
        "too_short": "ACGTACGT",
        "too_long": "MKV" * 40_000,
        "wrong_alphabet": "12345",
        "no_family": "MKJLUBZOXV",
    }
    result = classify(database, queries)
    assert [row.status for row in result] == list(queries)
    assert result.counts == dict.fromkeys(queries, 1)
    assert next(iter(result))[1:] == one(database, MEMBER)[1:]
    assert list(classify(database, {})) == []
    assert one(database, MEMBER, alphabet="nucleotide").status == "wrong_alphabet"


def test_splitting_stops_by_size_share_and_identity():
    rows = np.array([codes(row, PROTEIN) for row in simulate(0, 200, length=0.3).values()])
    assert nested_models(rows, Splitting(identity=0)).sizes == [200]
    for splitting, limit in ((Splitting(10, 0.1, 1), 20), (Splitting(60, 0.1, 1), 60)):
        sizes = nested_models(rows, splitting).sizes
        assert sum(size for size in sizes if size <= limit) == 200
        assert len(sizes) == 2 * sum(size > limit for size in sizes) + 1
    alike = np.array([codes(row, PROTEIN) for row in simulate(0, 200, length=0.01).values()])
    assert len(nested_models(alike, Splitting()).models) == 1


@settings(max_examples=40)
@given(st.integers(0, 1000), st.integers(1, 14), st.integers(1, 20))
def test_any_alignment_gives_models_whatever_its_order_copies_and_empty_columns(seed, count, width):
    rng = np.random.default_rng(seed)
    rows = rng.choice([0, 1, 7, 19, 20, 30, GAP, GAP], (count, width)).astype(np.uint8)
    rows[np.arange(count), rng.integers(width, size=count)] = 3
    padded = np.insert(rng.permutation(np.vstack([rows, rows[:2]])), 0, GAP, axis=1)
    with np.errstate(all="raise"):
        first, second = (nested_models(it, Splitting(1, 0, 1)) for it in (rows, padded))
    assert first.sizes == second.sizes
    assert all((a.scores == b.scores).all() for a, b in zip(first[0], second[0], strict=True))


def test_discount_agrees_with_plain_counts():
    rows = np.random.default_rng(0).choice([0, 0, 0, 4, 9, 30], (2, 250)).astype(np.uint8)
    expected = []
    for row in rows:
        regimes = np.array([LEAVE, ENTER]) / (ENTER + LEAVE)
        for at, code in enumerate(row):
            if code >= 20:
                expected.append(1)
                continue
            for regime, (window, weight) in enumerate(zip(WINDOWS, PRIOR_WEIGHTS, strict=True)):
                before = row[max(at - window, 0) : at]
                seen = np.sum(before == code) + weight * BACKGROUND[code]
                regimes[regime] *= seen / (np.sum(before < 20) + weight)
            expected.append(BACKGROUND[code] / regimes.sum())
            regimes = regimes / regimes.sum() @ [[1 - ENTER, ENTER], [LEAVE, 1 - LEAVE]]
    found = composition_discount(Batch.from_rows(rows), substitution(PROTEIN)[0])
    assert found == pytest.approx(expected, rel=1e-4)


def test_a_stockholm_file_of_many_as_pfam_writes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 700)
    notes = "ID   14-3-3", "AC   PF00244.21", "DE   A protein", "RA   Sj\xf6lander K", "CL   CL0020"
    both = stockholm(TRAINING["f0"], *notes) + "\n" + stockholm(TRAINING["f1"], "ID   second")
    path = tmp_path / "Pfam-A.seed.gz"
    path.write_bytes(gzip.compress(both.replace("\n", "\r\n").encode("latin-1")))
    database = build(path)
    assert [info[:4] for info in database.families] == [
        ("PF00244", "14-3-3", "CL0020", 36),
        ("second", "second", "", 36),
    ]
    assert one(database, HELD_OUT["f0_0"])[1::7] == ("PF00244", "14-3-3")


@pytest.mark.parametrize(
    ("file", "family"),
    [("a.fasta", "a"), ("a.aln.fa.gz", "a"), ("3.40.50", "3.40.50"), ("GH5.2.faa", "GH5.2")],
)
def test_a_file_names_its_family(tmp_path, file, family):
    (tmp_path / file).write_text(">x\nMKV\n")
    assert [it.family for it in read_families(tmp_path / file)] == [family]


GOOD = stockholm({"a": "MKVLE", "b": "MKILE"}, "ID good")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (GOOD + GOOD, "two families are named 'good'"),
        (GOOD + GOOD[:-3], "line 6.*cut short"),
        (GOOD + stockholm({"a": "MKV"}), "line 6 needs a name"),
        (GOOD + stockholm({"a": "MKV", "b": "MKV", "c": "MK"}, "ID x"), r"'c' \(line 10\) has 2"),
        (GOOD + ">a\nMKV\n", "line 6 does not start"),
        (">a\nMKV1LE\n", "'a' has '1' as residue 4"),
        (">a\nACGTTGCA\n>b\nACGTTGCT\n", "must be protein"),
        (">a\nXXX\n>b\n---\n", "nothing but gaps"),
    ],
)
def test_a_bad_family_is_refused_and_nothing_is_written(tmp_path, content, message):
    (tmp_path / "in.sto").write_text(content)
    with pytest.raises(InputError, match=rf"(?s)(?=.*in\.sto).*{message}"):
        build(tmp_path / "in.sto", tmp_path / "db")
    assert not (tmp_path / "db").exists()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("models/arrays.bin", lambda data: data[:-100], "damaged"),
        ("models/arrays.bin", lambda data: b"\x01" + data[1:], "damaged"),
        ("models/layout.json", lambda data: data.replace(b"f3", b"f4"), "damaged"),
        ("families.json", lambda data: b"[]", "damaged"),
        (
            "families.json",
            lambda data: json.dumps(json.loads(data) | {"version": 99}).encode(),
            "newer",
        ),
    ],
)
def test_a_damaged_or_newer_database_is_refused(database, tmp_path, file, change, message):
    path = shutil.copytree(database.folder, tmp_path / "copy") / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=f"copy (is|has).*{message}"):
        classify(tmp_path / "copy", HELD_OUT)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "families").mkdir()
    for name in ("f2", "f3"):
        (tmp_path / f"families/{name}.fasta").write_text(fasta(TRAINING[name]))
    (tmp_path / "q.fa").write_text(fasta({'"q"': MEMBER}))
    command = ["family", "build", "families", "-o", "db"]
    assert [main(command), main(command), main([*command, "--force"])] == [0, 2, 0]
    assert main(["family", "classify", "db", "q.fa"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("id\tfamily\tbit_score\te_value\trunner_up\t")
    assert printed == "".join(classify("db", "q.fa").lines())
    assert classify("db", "q.fa").to_pandas().iloc[0, :2].tolist() == ['"q"', "f3"]
    command = ["family", "classify", "db", "q.fa", "-o", "out.tsv"]
    assert [main(command), main(command)] == [0, 2]
    assert (tmp_path / "out.tsv").read_text() == printed
    assert main(["family", "classify", "families", "q.fa"]) == 2
    assert "not a database" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["q.fa", "db/families.tsv", "db/models/arrays.bin"])
def test_the_table_replaces_neither_queries_nor_database(database, tmp_path, output):
    shutil.copytree(database.folder, tmp_path / "db")
    (tmp_path / "q.fa").write_text(fasta({"q": MEMBER}))
    with pytest.raises(InputError, match="is an input"):
        classify(tmp_path / "db", tmp_path / "q.fa", tmp_path / output, force=True)


def test_a_database_beside_its_families_is_built_again(tmp_path):
    (tmp_path / "kinase.faa").write_text(">a\nMKVLEEFPWQRILDEYHKNG\n")
    for _ in range(2):
        assert len(budwood.family.build(tmp_path, tmp_path, force=True)) == 1


def test_a_stray_member_is_warned_of_and_dropped_only_when_asked(caplog):
    aligned = TRAINING["f0"] | {"stray": FAMILIES["f3"]["f3_0"]}
    raw = bare(aligned)
    assert one(build({"f0": raw}), MEMBER).family == "f0"
    assert "family 'f0': these show no homology" in caplog.text and "'stray'" in caplog.text
    for rows in (aligned, raw):
        database = build({"f0": rows}, drop_outliers=True)
        assert database.families[0].sequences == len(TRAINING["f0"])
        assert one(database, MEMBER).family is None


def test_quarters_of_pfam_seeds(shared):
    training, queries = {}, {}
    for path in sorted((shared / "families/pfam-seed-alignments").glob("*.gz")):
        (found,) = read_families(path)
        rows = list(zip(found.ids, found.rows, strict=True))
        training[found.family] = [it for at, it in enumerate(rows) if at % 4]
        for name, row in rows[::4]:
            row = row.translate(None, b".-")
            queries[f"{found.family}|{name}"] = row[: len(row) // 4]
    rows = classify(build(training), queries)
    assert np.mean([row.family == row.id[:7] for row in rows]) > 0.9


@pytest.fixture
def interrupted(monkeypatch):
    """Every item is saved, and the run stops once after the third. Lists the items saved."""
    save, saved = Checkpoints.save, []

    def save_and_stop(self, name, value):
        save(self, name, value)
        saved.append(name)
        if len(saved) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "GRACE_SECONDS", 0)
    monkeypatch.setattr(Checkpoints, "save", save_and_stop)
    return saved


@pytest.mark.parametrize("changed", [False, True])
def test_build_goes_on_from_the_last_family(tmp_path, interrupted, changed):
    paths = [tmp_path / f"{name}.fasta" for name in list(TRAINING)[:5]]
    for path in paths:
        path.write_text(fasta(TRAINING[path.stem]))
    with pytest.raises(KeyboardInterrupt):
        build(paths, tmp_path / "db")
    if changed:
        paths[0].write_text(fasta(FAMILIES["f9"]))
    build(paths, tmp_path / "db")
    assert len(interrupted) == 5 + 3 * changed
    build(paths, tmp_path / "whole")
    assert contents(tmp_path / "db") == contents(tmp_path / "whole")


@pytest.mark.parametrize("evalue", [0.02, 1e-30])
def test_classify_goes_on_from_the_last_batch(database, tmp_path, interrupted, monkeypatch, evalue):
    monkeypatch.setattr("budwood.jobs.sources.CHUNK", 30)
    (queries := tmp_path / "q.fasta").write_text(fasta(HELD_OUT))
    with pytest.raises(KeyboardInterrupt):
        classify(database.folder, queries, tmp_path / "out.tsv")
    classify(database.folder, queries, tmp_path / "out.tsv", evalue=evalue)
    assert len(interrupted) == 5 + 3 * (evalue != 0.02)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.tsv", "q.fasta"]
    whole = classify(database, HELD_OUT, evalue=evalue)
    assert (tmp_path / "out.tsv").read_text() == "".join(whole.lines())


def test_memory_changes_no_result_and_too_little_is_refused(database, monkeypatch):
    queries = dict(list(HELD_OUT.items())[::9]) | {"gene": gene(MEMBER), "none": "", "stop": "TAA"}
    roomy = list(classify(database, queries))
    monkeypatch.setattr("budwood.jobs.family.classify._MOST_FOR_PAIRS", 1500)
    assert list(classify(database, queries)) == roomy
    with pytest.raises(InputError, match="searching 12 families would take about"):
        classify(database, queries, memory="150M")
    with pytest.raises(InputError, match="building the family 'f0' would take about"):
        build(TRAINING, memory="150M")


def test_the_size_that_a_refusal_names_holds_the_later_families_too(tmp_path, monkeypatch):
    paths = [tmp_path / f"f{number}.fasta" for number in range(6)]
    for path in paths:
        path.write_text(fasta(TRAINING["f0"]))
    monkeypatch.setattr("budwood.jobs.family.build._COPIES", 10_000)
    with pytest.raises(InputError, match="first 1 families, with what is to follow") as refusal:
        build(paths, memory="230M")
    assert len(build(paths, memory=str(refusal.value).split()[-1], threads=1)) == 6
