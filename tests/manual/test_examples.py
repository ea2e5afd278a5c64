"""Each page's examples run from top to bottom, in a folder of tiny files."""

import glob
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest
from manual.inputs import RESULTS
from manual.pages import OPERATORS, PAGES, blocks, commands_of, split

import budwood
from budwood.cli.main import main

OUTPUT = re.compile(r"-o|--output|--cleaned|--report|--\w+-out")
USERS_OF_EMBEDDED = [f"budwood.jobs.{name}" for name in ("references", "describe", "export")]
IN_A_CHILD = (
    "import os, pathlib, sys, budwood.jobs.references as r, budwood.cli.main as m;"
    "r.EMBEDDED = pathlib.Path(os.environ['STAND_IN']); sys.exit(m.main())"
)


@pytest.fixture(scope="module")
def stock(inputs, tmp_path_factory):
    """A folder in which results that several pages start from are made once."""
    with pytest.MonkeyPatch.context() as patch:
        for module in [import_module(name) for name in USERS_OF_EMBEDDED]:
            patch.setattr(module, "EMBEDDED", inputs, raising=False)
        patch.setenv("STAND_IN", str(inputs))
        patch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield shutil.copytree(inputs, tmp_path_factory.mktemp("stock"), dirs_exist_ok=True)


def provide(names, stock):
    for name in {Path(name).parts[0] for name in names if name.strip(".")} & set(RESULTS):
        if not (stock / name).exists():
            with chdir(stock):
                words = RESULTS[name].split()
                provide(words[:-1], stock)
                assert main([*words, "--quiet"]) == 0
        if not Path(name).exists():
            (shutil.copytree if (stock / name).is_dir() else shutil.copy)(stock / name, name)


def clear(path):
    """Lines that write to one place are alternatives."""
    shutil.rmtree(path) if Path(path).is_dir() else Path(path).unlink(missing_ok=True)


def run_line(line, stock):
    for words in commands_of(line):
        pairs = list(pairwise(words))
        provide([word for before, word in pairs if not OUTPUT.fullmatch(before)], stock)
        for before, word in pairs:
            if OUTPUT.fullmatch(before) and "--force" not in words:
                clear(word)
    words = split(line)
    if words[0] == "budwood" and not any(set(word) <= OPERATORS for word in words):
        expanded = (sorted(glob.glob(word)) or [word] for word in words[1:])  # noqa: PTH207
        return main([word for found in expanded for word in found])
    function = f'budwood() {{ {shlex.join([sys.executable, "-c", IN_A_CHILD])} "$@"; }}'
    return subprocess.run(["bash", "-c", f"{function}\n{line}"], check=False).returncode


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(b.runs for b in blocks(page))], ids=lambda p: p.stem
)
def test_examples_run(page, inputs, stock, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    namespace = {"budwood": budwood}
    for block in filter(lambda block: block.runs, blocks(page)):
        if block.language == "python":
            for name in re.findall(r'(?:["\]], |output=)"([\w-]+)"[,)]', block.text):
                clear(name)
            provide(re.findall(r'(?:[(\[]|reference=)"([^"]+)"', block.text), stock)
            exec(compile("\n" * block.line + block.text, page, "exec"), namespace)
        else:
            for line in block.lines:
                assert run_line(line, stock) == 0, f"{page.name}, near line {block.line}: {line}"
