"""Memory limits and checkpoints."""

from pathlib import Path

import pytest
from interrupts import saving
from world import contents, fasta

from budwood.core.memory import PROCESS_BYTES, OverBudgetError
from budwood.dropin import main, pasta


@pytest.fixture
def commands(world, parts, monkeypatch):
    monkeypatch.setattr("budwood.jobs.placing.chunks.CHUNK", 100)
    monkeypatch.setattr("budwood.jobs.placing.writer.CHECKPOINT_SECONDS", 0)
    reads = fasta(Path("reads.fa"), world.reads(300))
    genes = fasta(Path("genes.fa"), {f"t{n}": world.piece(f"t{n}", 0, 200) for n in range(8)})
    return {
        "run_sepp.py": [*parts, "-f", reads, "-x", 1, "-d"],
        "run_upp.py": ["-s", genes, "-x", 1, "-d"],
        "run_pasta.py": ["-i", genes, "--num-cpus", 1, "-o"],
    }


def results(folder):
    return {name: text for name, text in contents(Path(folder)).items() if "out.txt" not in name}


@pytest.mark.parametrize(
    ("program", "flags"),
    [
        ("run_sepp.py", []),
        ("run_sepp.py", ["-cp", "kept/state"]),
        ("run_upp.py", ["-cp", "kept/state"]),
        ("run_pasta.py", []),
    ],
)
def test_the_same_command_resumes(runs, commands, program, flags):
    words = [*map(str, commands[program]), "parted", *flags]
    with saving() as whole:
        runs(program, *commands[program], "whole")
    with saving(stop_after=2):
        assert main(program, words) == 1
    assert list(Path("kept" if flags else "parted").rglob("*.checkpoint"))
    with saving() as rest:
        runs(program, *words)
    assert len(rest) < len(whole)
    assert results("parted") == results("whole")
    assert not list(Path().rglob("*unfinished"))


@pytest.mark.parametrize("program", ["run_sepp.py", "run_upp.py", "run_pasta.py"])
def test_too_little_memory_is_refused(refuses, commands, program):
    assert "64M is allowed" in refuses(program, *commands[program], "out", "--memory", "64M")


def test_pastas_limit_counts_for_each_thread_and_refuses_nothing(runs, commands, monkeypatch):
    budgets, align = [], pasta.align

    def hungry(*arguments, memory, **options):
        budgets.append(memory)
        if memory:
            raise OverBudgetError
        return align(*arguments, **options)

    monkeypatch.setattr(pasta, "align", hungry)
    flags = "--max-mem-mb", 100, "--num-cpus", 2
    messages = runs("run_pasta.py", *commands["run_pasta.py"], "out", *flags)
    assert budgets == [PROCESS_BYTES + (200 << 20), None]
    assert "ignoring --max-mem-mb" in messages and Path("out/pastajob.tre").exists()
