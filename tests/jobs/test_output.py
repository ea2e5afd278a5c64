import pytest

from budwood.core.errors import InputError
from budwood.core.output import SEAL, drafting, replacing


def write(folder, files, text="new", fail=None, **options):
    with drafting(folder, files, **{"force": False} | options) as draft:
        for name in (*files, SEAL):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)
        if fail:
            raise fail


def visible(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_force_removes_stale_files_but_not_the_users(tmp_path):
    write(tmp_path, ["a", "x/1/a", "x/2/a"], "old")
    (tmp_path / "x/2/notes").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        write(tmp_path, ["b"])
    write(tmp_path, ["b"], force=True)
    assert visible(tmp_path) == {"b": "new", SEAL: "new", "x/2/notes": "mine"}
    assert not (tmp_path / "x/1").exists()


@pytest.mark.parametrize("theirs", ["a", SEAL, "x"])
def test_foreign_files_are_never_replaced(tmp_path, theirs):
    (tmp_path / theirs).write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        write(tmp_path, ["a", "x/a"], force=True)
    assert [path.name for path in tmp_path.iterdir()] == [theirs]


def test_bad_input_leaves_not_even_the_folders(tmp_path):
    with pytest.raises(InputError):
        write(tmp_path / "p" / "q", ["a"], fail=InputError(), resumable=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", [InputError(), OSError(), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_result_whole(tmp_path, fault):
    write(tmp_path, ["a"], "old")
    with pytest.raises(type(fault)):
        write(tmp_path, ["a"], fail=fault, force=True)
    assert visible(tmp_path) == {"a": "old", SEAL: "old"}


def test_one_run_at_a_time(tmp_path):
    with drafting(tmp_path, [], force=False) as draft:
        (draft / SEAL).write_text("first")
        with pytest.raises(InputError, match="another run"):
            write(tmp_path, [])
    assert visible(tmp_path) == {SEAL: "first"}


def test_a_file_in_the_way(tmp_path):
    (tmp_path / "file").write_text("mine")
    for folder in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="must be a folder"):
            write(folder, [], force=True)


def test_replacing_keeps_the_old_file_on_failure(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError), replacing(tmp_path / "a") as aside:
        aside.write_text("half")
        raise OSError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
