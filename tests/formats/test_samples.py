from pathlib import Path

import pytest

from budwood.core.errors import InputError
from budwood.core.output import SEAL, drafting
from budwood.formats.names import folder_names
from budwood.formats.sample_sheet import read_sample_sheet
from budwood.formats.samples import group_samples


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names, text="@r\nA\n+\nI\n"):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return names


def summary(samples):
    return {
        sample.name: " ".join("+".join(str(file) for file in lane if file) for lane in sample.files)
        for sample in samples
    }


@pytest.mark.parametrize(
    "expected",
    [
        {"a": "a_R1.fq.gz+a_R2.fq", "b": "b_1.fq+b_2.fq", "c.x": "c.x.1.fa+c.x.2.fa"},
        {"s_1": "s_1_R1.fq+s_1_R2.fq", "s_2": "s_2_R1.fq+s_2_R2.fq"},
        {"s_1": "s_1_1.fq+s_1_2.fq", "s_2": "s_2_1.fq+s_2_2.fq"},
        {"s_1_R1": "s_1_R1.fq", "s_2_R1": "s_2_R1.fq", "soil_S1": "soil_S1.fq", "v1.2": "v1.2"},
        {"A": "A_S1_L001_R1_001.fq+A_S1_L001_R2_001.fq A_S1_L002_R1_001.fq+A_S1_L002_R2_001.fq"},
        {"A": "x/A_S1_L001_R1_001.fq y/A_S1_L002_R1_001.fq", "B": "B_S2_R1_001.fq"},
        {"A_S1": "A_S1_L001_R1_001.fq", "A_S2": "A_S2_L002_R1_001.fq"},
        {"x_A": "x/A_S1_L001_R1_001.fq", "y_A": "y/A_S1_L001_R1_001.fq"},
        {"x_a": "x/a_1.fq+x/a_2.fq", "y_a": "y/a_1.fq+y/a_2.fq"},
        {"a": "x/a_R1_val_1.fq+y/a_R2_val_2.fq", "b.trim": "b_R1.trim.fq+b_R2.trim.fq"},
        {"plot_L001_dry": "plot_L001_dry.fq", "plot_L002_dry": "plot_L002_dry.fq"},
    ],
)
def test_grouping(expected):
    files = make(*" ".join(expected.values()).replace("+", " ").split())
    assert summary(group_samples(files)) == expected
    assert summary(group_samples(files[::-1])) == expected


def test_files_with_other_ids_are_not_mates():
    files = make("a_1.fa", text=">x\nA\n>y\nA\n") + make("a_2.fa", text=">x\nA\n>z\nA\n")
    files += make("b_S1_L001_R1_001.fq") + make("b_S1_L001_R2_001.fq", text="@q\nA\n+\nI\n")
    assert list(summary(group_samples(files))) == ["a_1", "a_2", "b_S1_R1", "b_S1_R2"]


def test_folder_and_standard_input():
    make("run/a.fq", "run/notes.txt", "run/._a.fq", "run/a_S1_L001_I1_001.fq")
    assert summary(group_samples(["run", "-"])) == {"a": "run/a.fq", "stdin": "-"}


def test_results_beside_the_reads_are_no_samples():
    with drafting(Path("run"), ["novel-lineages.fasta"], force=False) as draft:
        (draft / "novel-lineages.fasta").write_text(">n\nA\n")
        (draft / SEAL).write_text("{}")
    assert summary(group_samples(["run"])) == {"novel-lineages": "run/novel-lineages.fasta"}
    make("run/a.fq")
    assert summary(group_samples(["run"])) == {"a": "run/a.fq"}


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["a.fq", "a.fa"], "a.fq and a.fa would"),
        (["a.fq", "./a.fq"], "more than once"),
        (["b.fq"], "b.fq: no such file"),
    ],
)
def test_grouping_refusals(paths, message):
    make("a.fq", "a.fa")
    with pytest.raises(InputError, match=message):
        group_samples(paths)


def test_folder_names_are_safe_and_distinct():
    names = ["a/b", "a_b", "..", "A_B", "é 1", ""]
    assert folder_names(names) == ["a_b.2", "a_b", "_", "A_B.3", "é 1", "_.2"]


@pytest.mark.parametrize(
    "text",
    [
        "sample\tfile\tmate\tsite\n007\t1.fq\t2.fq\tgut\n",
        "Run 5\n\nsite,Sample ID,FASTQ_1,FASTQ_2\r\ngut,007,1.fq,2.fq\r\n",
        "sample-id\tforward-absolute-filepath\treverse-absolute-filepath\tsite\n"
        "#q2:types\tcategorical\tcategorical\tcategorical\n007\t$RUN/1.fq\t$RUN/2.fq\tgut\n",
        "# manifest\nsample-id,absolute-filepath,direction,site\n"
        "007,run/2.fq,reverse,gut\n007,1.fq,forward,\n",
    ],
)
def test_sheets_agree(text, monkeypatch):
    monkeypatch.setenv("RUN", "run")
    make("run/1.fq", "run/2.fq")
    (sample,) = read_sample_sheet(*make("run/sheet", text=text))
    assert summary([sample]) == {"007": "run/1.fq+run/2.fq"}
    assert sample.metadata == {"site": "gut"}


def test_sheet_with_lanes_or_only_metadata():
    make("1.fq", "2.fq")
    lanes = read_sample_sheet(*make("sheet", text="sample,file,mate\na,1.fq,\na,2.fq\n"))
    assert summary(lanes) == {"a": "1.fq 2.fq"}
    (sample,) = read_sample_sheet(*make("sheet", text="#SampleID\treads\na\t12\n"))
    assert (sample.files, sample.metadata) == ([], {"reads": "12"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1.fq\nb,2.fq\n", "should be a header"),
        ("sample,file\na,3.fq\n", "line 2: there is no file"),
        ("sample,file\na,1.fq\nb,1.fq\n", "line 3: 1.fq is also on line 2"),
        ("sample,file\n../a,1.fq\n", "name of a folder"),
        ("sample,file\n,1.fq\n", "line 2 has no sample name"),
        ("sample,file\na,1.fq\nA,2.fq\n", "only in case"),
        ("sample,file,site\na,1.fq,gut\na,2.fq,skin\n", "lines 2 and 3 .* 'site'"),
        ("sample,file,direction\na,1.fq,up\n", "line 2: the direction"),
    ],
)
def test_sheet_refusals(text, message):
    make("1.fq", "2.fq")
    with pytest.raises(InputError, match=f"sheet: .*{message}"):
        read_sample_sheet(*make("sheet", text=text))
