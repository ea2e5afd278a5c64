import gzip
from importlib.resources import files

import numpy as np
import pytest
from small_files import PAML

from budwood.core.errors import InputError
from budwood.formats.model_files import read_model_file
from budwood.likelihood.matrices import find_matrix
from budwood.likelihood.spec import Part, resolve_model

RAXML = """This is RAxML version 8.2.12
Using 1 distinct models/data partitions
DataType: DNA
Substitution Matrix: GTR
RAxML was called as follows:

raxmlHPC -m GTRGAMMA -s a.fa

Base frequencies: 0.1 0.2 0.3 0.4

Inference[0]: Time 1.0 GAMMA-based likelihood -10.0
alpha[0]: 0.390000 rates[0] ac ag at cg ct gt: 2 3 4 5 6 1
"""
SECOND_SEARCH = """Inference[1]: Time 1.0 GAMMA-based likelihood -11.0
alpha[0]: 0.5 invar[0]: 0.2 rates[0] ac ag at cg ct gt: 7 3 4 5 6 1
Starting final GAMMA-based thorough Optimization on tree {} likelihood -9.0
"""
RAXML_AUTO = """This is RAxML version 8.2.12
DataType: AA
Substitution Matrix: AUTO
Using fixed base frequencies
    Partition: 0 best-scoring AA model: VT likelihood -9.0 with fixed base frequencies
Model Parameters of Partition 0, Name: No Name Provided, Type of Data: AA
alpha: 0.39
"""
RAXML_NG = """RAxML-NG v. 1.2.0
Partition 0: noname
Model: HKY+FO+I+R2
Optimized model parameters:
   Partition 0: noname
   Rate heterogeneity: FREE (2 cats, mean),  weights&rates: (0.4,0.25) (0.6,1.5)
   P-inv (ML): 0.1
   Base frequencies (ML): 0.1 0.2 0.3 0.4
   Substitution rates (ML): 1 4 1 1 4 1
"""
IQTREE = """IQ-TREE 2.0.7
Input data: 8 sequences with 400 nucleotide sites
SUBSTITUTION PROCESS
Model of substitution: TIM3e+R4
  A-C: 1.5
  A-G: 3
  A-T: 1
  C-G: 1.5
  C-T: 4
  G-T: 1
State frequencies: (equal frequencies)
Model of rate heterogeneity: FreeRate with 4 categories
 Category  Relative_rate  Proportion
  1         1e-05          0.1
  2         0.5            0.2
  3         1              0.3
  4         1.5            0.4

MAXIMUM LIKELIHOOD TREE
"""
FASTTREE = """FastTree Version 2.1.11
ML Model: Generalized Time-Reversible, CAT approximation with 20 rate categories
GTR_Opt\t1\t9\t9\t9\t9\t9\t9
GTRFreq\t0.1\t0.2\t0.3\t0.4
GTRRates\t2\t3\t4\t5\t6\t1
Gamma20LogLk\t-9.0\tApproximate\tAlpha\t0.39\tRescale\t1.2
"""
GTR = "GTR{2/3/4/5/6/1}+FU{0.1/0.2/0.3/0.4}"

READ = [
    (RAXML, GTR + "+G4m{0.390000}"),
    (RAXML.replace("a.fa", "a.fa -u"), GTR + "+G4a{0.390000}"),
    (RAXML.replace("0.390000", "1.000000"), GTR + "+G4m"),
    (RAXML.replace("Matrix: GTR", "Matrix: K80"), GTR + "+G4m{0.390000}"),
    (RAXML.replace("Base freq", "No freq"), "GTR{2/3/4/5/6/1}+FC+G4m{0.390000}"),
    (RAXML + SECOND_SEARCH.format(0), GTR + "+G4m{0.390000}"),
    (RAXML + SECOND_SEARCH.format(1), GTR.replace("{2", "{7") + "+IU{0.2}+G4m{0.5}"),
    (RAXML_AUTO, "VT+G4m{0.39}"),
    (RAXML_AUTO.replace("with fixed", "with empirical"), "VT+FC+G4m{0.39}"),
    (RAXML_NG, "GTR{1/4/1/1/4/1}+FU{0.1/0.2/0.3/0.4}+IU{0.1}+R2{0.25/1.5}{0.4/0.6}"),
    (IQTREE, "GTR{1.5/3/1/1.5/4/1}+FE+R4{1e-05/0.5/1/1.5}{0.1/0.2/0.3/0.4}"),
    (FASTTREE, GTR + "+G4m{0.39}"),
    (FASTTREE.replace("Gamma20", "Gamma8"), GTR + "+G4m{0.39}"),
    (FASTTREE.partition("Gamma20")[0], GTR + "+G4m"),
    ("FastTree Version 2.1.11\nML Model: Jukes-Cantor, No rate variation across sites", "JC"),
    (GTR + "+G4m{0.39}, noname = 1-1578\n\n", GTR + "+G4m{0.39}"),
    ("LG+G4m{0.8}, my gene = 1-10, 20-90/3", "LG+G4m{0.8}"),
    ("LG + G\n", "LG+G"),
]


@pytest.mark.parametrize(("content", "expected"), READ, ids=range(len(READ)))
def test_values_are_the_files_however_it_was_saved(content, expected, tmp_path):
    path = tmp_path / "model"
    windows = content.replace("\n", "\r\n").encode("utf-8-sig")
    for data in content.encode(), windows, gzip.compress(windows):
        path.write_bytes(data)
        assert read_model_file(path).text == expected


REFUSED = [
    (RAXML.replace("Using 1", "Using 3"), "3 partitions, .*, not a log"),
    (RAXML.replace("GTRGAMMA", "ASC_GTRGAMMA"), r"\+ASC"),
    (RAXML.replace("DNA", "BINARY/MORPHOLOGICAL"), "BINARY"),
    (RAXML.partition("Inference")[0], "finished run"),
    (RAXML_AUTO.replace("AUTO", "LG4X"), "LG4X"),
    (RAXML_NG + "Partition 1: second\n", "2 partitions"),
    (RAXML_NG.replace("+I", "+ASC_LEWIS"), "ASC_LEWIS"),
    (RAXML_NG.partition("Optimized")[0], "finished run"),
    (IQTREE.replace("8 sequences with 400", "8 taxa with 5 partitions and 400"), "5 partitions"),
    (IQTREE.replace("+R4", "+H4"), r"\+H4"),
    (IQTREE.replace("Model of substitution: TIM3e", "Mixture model of substitution: C10"), "C10"),
    (IQTREE.partition("  4  ")[0], "cut short"),
    ("IQ-TREE multicore version 2.0.7\nHost: x\n", r"\.iqtree"),
    (FASTTREE.replace("Generalized Time-Reversible", "User-specified"), "User-specified"),
    (FASTTREE.partition("GTRRates")[0], "GTRRates"),
    ("JC, a = 1-10\nJC, b = 11-20\n", "2 partitions, .*; give one model here"),
    (">a\nACGT\n", "not a model file"),
    ("(a,b,c);", "not a model file"),
    ("", "not a model file: it is empty"),
    (PAML.replace("0.04 0.06 ", "", 1), "190 rates.* has 208 numbers"),
    ("1 " * 420, "lower triangle"),
    ('{"a":' * 100_000, "not pplacer's model"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_refusals_name_the_file_and_the_cause(content, message, tmp_path):
    (tmp_path / "model").write_text(content)
    with pytest.raises(InputError, match=f"model: .*{message}"):
        resolve_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("value", "free", "counted"),
    [
        ("my+own.dat", Part.LENGTHS, Part.NONE),
        ("my+own.dat+G", Part.LENGTHS | Part.VARIATION, Part.NONE),
        ("my+own.dat+F+G4{0.5}", Part.NONE, Part.FREQUENCIES),
        ("PROTGTR{my+own.dat}+G", Part.LENGTHS | Part.VARIATION, Part.NONE),
        ("PROTGTR{my+own.dat}+FU{shares.txt}", Part.LENGTHS, Part.NONE),
    ],
)
def test_a_matrix_from_a_file_acts_as_a_named_one(tmp_path, monkeypatch, value, free, counted):
    monkeypatch.chdir(tmp_path)
    wag = resolve_model("WAG").model
    (tmp_path / "my+own.dat").write_bytes(
        (files("budwood.likelihood") / "data/WAG.dat").read_bytes()
    )
    (tmp_path / "shares.txt").write_text("\n".join(map(str, wag.frequencies)))
    spec = resolve_model(value)
    assert (spec.free, spec.counted) == (free, counted)
    assert np.array(spec.model.exchange) == pytest.approx(find_matrix("WAG").exchange)
    if not counted:
        assert spec.model.frequencies == pytest.approx(wag.frequencies)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("NQ.pfam+G", "non-reversible"), ("12.12", "non-reversible"), ("C20+G", "mixture")],
)
def test_other_kinds_of_model_are_refused_as_such(name, kind):
    with pytest.raises(InputError, match=f"is a {kind} model"):
        resolve_model(name)
