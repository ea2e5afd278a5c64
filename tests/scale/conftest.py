import numpy as np
import pytest
from world import bases, fasta, fastq_text, turn


@pytest.fixture(autouse=True)
def _private_folders(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def inputs(world, tmp_path_factory):
    """The words of a command for each way through the pipeline."""
    folder, rng = tmp_path_factory.mktemp("reads"), np.random.default_rng(0)
    one = fasta(folder / "one.fa", world.reads(600) | {"junk": bases(200, rng)})
    for seed in range(5):
        reads = world.reads(120, seed)
        for side, change in ((1, str), (2, turn)):
            mates = {name: change(letters)[:130] for name, letters in reads.items()}
            (folder / f"s{seed}_R{side}.fastq").write_text(fastq_text(mates))
    mixed = {
        f"{name}.{at}": letters if at == 0 else bases(150, rng)
        for name, letters in world.reads(80).items()
        for at in range(23)
    }
    shotgun = [fasta(folder / f"gun{number}.fa", mixed) for number in range(2)]
    variants = world.reads(250)
    rows = "".join(f"{name}\t{at % 3}\t{at % 4 / 2}\t1\n" for at, name in enumerate(variants))
    (folder / "counts.tsv").write_text("id\ta\tb\tc\n" + rows)
    table = [fasta(folder / "variants.fa", variants), "--table", folder / "counts.tsv"]
    extras = ["-r", world.folder, "--graft", "--extended-alignment"]
    return {
        "place": ["place", one, *extras],
        "compressed": ["place", one, *extras, "--compress"],
        "study": ["profile", *sorted(folder.glob("*.fastq")), *extras],
        "table": ["profile", *table, *extras],
        "shotgun": ["profile", shotgun[0], *extras, "--compress"],
        "mixed": ["profile", *shotgun, one, "-r", world.folder],
    }


@pytest.fixture
def small_parts(monkeypatch):
    """Make a few hundred reads many parts, each followed by a checkpoint."""
    monkeypatch.setattr("budwood.jobs.placing.chunks.CHUNK", 100)
    monkeypatch.setattr("budwood.formats.packed._BLOCK", 50_000)
    monkeypatch.setattr("budwood.jobs.placing.shotgun._MOST_HOPEFUL", 20)
    monkeypatch.setattr("budwood.jobs.placing.writer.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("budwood.jobs.keepsakes._REMEMBERED", 70)
