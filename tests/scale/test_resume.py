"""Kills, full disks and other runs."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from filelock import FileLock
from world import budwood, contents, fasta

from budwood.core.output import replacing
from budwood.jobs.placing.outcomes import Examiner
from budwood.jobs.store import Store

DRAFT = ".budwood-unfinished"


def forked(words, prepare):
    """Run a command in a copy of this process, which has its kernels; return the exit status."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            prepare()
            os._exit(budwood(*words))
        finally:
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_at(step):
    """Have the process killed as it is about to open, move or remove a file of its output."""
    steps = count(1)

    def watch(event, arguments):
        touches = event in ("open", "os.rename", "os.remove") and DRAFT in str(arguments[0])
        if touches and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


@pytest.fixture
def examined(monkeypatch):
    sizes, examine = [], Examiner.examine

    def counting(self, molecules, *rest):
        sizes.append(len(molecules.reads))
        return examine(self, molecules, *rest)

    monkeypatch.setattr(Examiner, "examine", counting)
    return sizes


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    ("kind", "stride"),
    [("place", 11), ("compressed", 17), ("study", 67), ("table", 47), ("shotgun", 29)],
)
def test_a_kill_at_any_stage_changes_no_byte(inputs, examined, kind, stride):
    words = [*inputs[kind], "--threads", 1, "-q", "-o"]
    assert budwood(*words, "whole") == 0
    expected, work = contents(Path("whole")), [sum(examined)]
    for step in count(stride // 2, stride):
        out = Path(f"killed-{step}")
        status = forked([*words, out], lambda step=step: kill_at(step))
        if (out / "run.json").exists():
            break
        assert status == -signal.SIGKILL
        examined.clear()
        assert budwood(*words, out) == 0 and contents(out) == expected
        work.append(sum(examined))
    assert work == sorted(work, reverse=True) and work[-1] < work[0] / 3
    assert len(set(work)) >= 3 or kind == "table"


def failing_after(writes, monkeypatch, fault):
    write_at, calls = Store.write_at, count()

    def write(self, name, offset, *pieces):
        if next(calls) >= writes:
            write_at(self, name, offset, b"half a rec")
            raise fault
        write_at(self, name, offset, *pieces)

    monkeypatch.setattr(Store, "write_at", write)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("change", ["nothing", "reads", "option", "reference", "lost", "detour"])
def test_changes_are_noticed(world, monkeypatch, capsys, change):
    words = ["place", fasta(Path("q.fa"), world.reads(500)), "-r", world.folder, "--threads", 1]

    def interrupted(writes, *more):
        with monkeypatch.context() as patch:
            failing_after(writes, patch, KeyboardInterrupt)
            assert budwood(*words, *more, "-o", "out") == 1

    interrupted(13)
    match change:
        case "reads":
            fasta(Path("q.fa"), dict(reversed(world.reads(500).items())))
        case "option":
            words += ["--confidence", 0.99]
        case "reference":
            words[2:4] = world.parts(model="JC")
        case "lost":  # As after a power cut.
            os.truncate(Path("out", DRAFT, "reads.tsv"), 1000)
        case "detour":  # Another run gets further, but leaves no checkpoint of its own.
            monkeypatch.setattr("budwood.jobs.placing.writer.CHECKPOINT_SECONDS", 1e9)
            interrupted(17, "--confidence", 0.99)
    capsys.readouterr()
    assert budwood(*words, "-o", "out") == 0
    assert ("Resuming: 238 reads are done" in capsys.readouterr().err) == (change == "nothing")
    assert budwood(*words, "-o", "fresh") == 0
    assert contents(Path("out")) == contents(Path("fresh"))


def test_a_finished_sample_is_not_trusted_once_another_command_wrote_there(world, monkeypatch):
    words = [fasta(Path("q.fa"), world.reads(50)), "-r", world.folder, "-o"]
    with monkeypatch.context() as patch:
        patch.setattr("budwood.core.output._publish", Mock(side_effect=KeyboardInterrupt))
        assert budwood("place", *words, "out") == budwood("profile", *words, "out") == 1
    assert budwood("place", *words, "out") == budwood("place", *words, "fresh") == 0
    assert contents(Path("out")) == contents(Path("fresh"))


@pytest.mark.parametrize("first", ["plain", "shotgun"])
def test_the_report_reads_nothing_that_a_stopped_run_left(world, inputs, monkeypatch, first):
    reads, options = Path("s.fa"), ["-r", world.folder, "-q", "-o"]
    if first == "shotgun":
        reads.write_bytes(inputs["shotgun"][1].read_bytes())
    else:
        fasta(reads, world.reads(30))
    with monkeypatch.context() as patch:
        patch.setattr("budwood.core.output._publish", Mock(side_effect=KeyboardInterrupt))
        assert budwood("profile", reads, *options, "out") == 1
    words = ["profile", fasta(reads, world.reads(50, 1)), "--compress", *options]
    assert budwood(*words, "out") == budwood(*words, "fresh") == 0
    assert contents(Path("out")) == contents(Path("fresh"))


@pytest.mark.parametrize("detour", ["labelled", "two markers"])
def test_a_build_takes_nothing_from_a_stopped_one_of_other_input(world, monkeypatch, detour):
    rows = world.folder / "ref.fasta"
    options = ["--tree", world.folder / "ref.nwk", "--no-index", "--name", "toy", "-q", "-o"]
    other = [fasta(Path("b.fa"), world.rows)]
    other = ["--taxonomy", world.folder / "taxonomy.tsv"] if detour == "labelled" else other
    with monkeypatch.context() as patch:
        patch.setattr("budwood.core.output._publish", Mock(side_effect=KeyboardInterrupt))
        assert budwood("build", rows, *options, "out") == 1
        assert budwood("build", rows, *other, *options, "out") == 1
    assert budwood("build", rows, *options, "out") == budwood("build", rows, *options, "new") == 0
    assert contents(Path("out")) == contents(Path("new"))


def test_a_run_waits_for_the_worker_of_a_killed_one_and_lets_no_other_start(world):
    token, lock = Path("out", DRAFT, "old.token"), FileLock(Path("out", DRAFT, "samples/s/lock"))
    reads = fasta(Path("s.fa"), world.reads(5))
    with ThreadPoolExecutor() as pool, lock:
        token.touch()
        run = pool.submit(budwood, "profile", reads, "-r", world.folder, "-o", "out")
        while token.exists() and not run.done():
            time.sleep(0.01)
        assert not wait([run], 0.3).done
        assert not Path("out", DRAFT, "samples/s/reads.tsv").exists()
    assert run.result() == 0


def test_a_full_disk_is_named_by_the_file_that_was_wanted():
    with pytest.raises(OSError, match=r"'tree\.nwk'"), replacing(Path("tree.nwk")):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.usefixtures("small_parts")
def test_a_bad_sample_does_not_undo_a_resumed_study(world, monkeypatch, capsys):
    files = [fasta(Path(f"s{seed}.fa"), world.reads(600, seed)) for seed in range(2)]
    words = ["profile", *files, "-r", world.folder, "--threads", 1, "-o", "out"]
    with monkeypatch.context() as patch:
        failing_after(26, patch, KeyboardInterrupt)
        assert budwood(*words) == 1
    fasta(files[1], world.reads(600) | {"t3": "ACGT"})
    assert budwood(*words) == 2
    fasta(files[1], world.reads(600))
    assert budwood(*words) == 0 and "Resuming: 1 of 2 samples" in capsys.readouterr().err


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("kind", ["place", "compressed", "study"])
def test_a_failed_write_fails_the_run_which_then_goes_on(inputs, capfd, kind):
    words = [*inputs[kind], "--threads", 1, "-q", "-o"]
    assert budwood(*words, "whole") == 0
    limit = max(map(len, contents(Path("whole")).values())) // 2

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert forked([*words, "out"], limit_files) == 1 and [*Path("out").iterdir()] == [
        Path("out", DRAFT)
    ]
    message = capfd.readouterr().err
    assert os.strerror(errno.EFBIG) in message and DRAFT in message and "make room" in message
    assert budwood(*words, "out") == 0 and contents(Path("out")) == contents(Path("whole"))


def start(*words, **options):
    command = [sys.executable, *map(str, words)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_runs_share_neither_an_output_nor_their_temporary_files(world, tmp_path, capsys):
    """The first run waits for the rest of its input, with nowhere to write but its output."""
    reads = fasta(Path("q.fa"), world.reads(18_000))
    Path("file").touch()  # Nothing can be made below it, even by root.
    Path("tmp").mkdir()
    nowhere = {name: str(tmp_path / "file/x") for name in ("HOME", "XDG_CACHE_HOME")}
    environment = os.environ | nowhere | {"TMPDIR": str(tmp_path / "tmp")}
    del environment["BUDWOOD_CACHE"]
    words = ["place", "-", "-r", world.folder, "-o", "out", "--threads", 64]
    with start("-m", "budwood", *words, env=environment) as first:
        first.stdin.write(reads.read_bytes())
        first.stdin.flush()
        while b"Placing" not in first.stderr.readline():
            assert first.poll() is None
        assert budwood("place", reads, *words[2:]) == 2
        assert "another run is writing" in capsys.readouterr().err
        first.stdin.close()
        assert first.wait(120) == 0
    assert Path("out/reads.tsv").read_text().count("\n") == 18_001
    assert not any(path.stat().st_mode & 0o077 for path in Path("tmp").iterdir())


STUCK = """
import subprocess, sys
from pathlib import Path
from budwood.cli.faults import run_guarded
from budwood.core.cleanup import on_abort, scratch_folder
from budwood.core.output import drafting
from hashlib import pbkdf2_hmac

def command(_):
    child = subprocess.Popen([sys.executable, "-IS", "-c", "import time; time.sleep(60)"])
    with drafting(Path("out"), [], force=False), scratch_folder(Path()), on_abort(child.kill):
        print(child.pid, file=sys.stderr, flush=True)
        pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # Like a kernel: no GIL, and deaf to signals.

sys.exit(run_guarded("budwood", command, None))
"""


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_even_a_kernel_and_leaves_nothing(sent):
    def listen():  # A shell's background job inherits deafness to Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start("-c", STUCK, preexec_fn=listen) as run:
        child = psutil.Process(int(run.stderr.readline()))
        time.sleep(0.3)
        run.send_signal(sent)
        try:
            assert run.wait(30) == 1  # The work would take many minutes.
        finally:
            run.kill()
        assert run.stderr.read().decode() == f"budwood: interrupted by {sent.name}\n"
    assert not any(Path().iterdir())
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
