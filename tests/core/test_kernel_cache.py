"""Compiled kernels are reused, and never when they are stale, damaged or for another machine."""

import importlib
import logging
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

import budwood
from budwood.core import kernel_cache
from budwood.core.folders import temporary_cache_folder

CALLER = """
from budwood.core.jit import kernel
from toy import constants
from toy.callee import scaled

@kernel
def total(pair):
    return scaled(pair.left) - pair.right + constants.OFFSET
"""
CALLEE = """
from typing import NamedTuple
import numpy as np
from budwood.core.jit import subkernel
from toy.constants import FACTOR

TABLE = np.array([0, 0, 100])

class Pair(NamedTuple):
    left: int
    right: int

@subkernel
def scaled(value):
    return value * FACTOR + TABLE[value]
"""
CHILD = """
import sys
from toy.callee import Pair
from toy.caller import total
print(total(Pair(left=2, right=1)), len(total.stats.cache_hits), "scipy.linalg" in sys.modules)
"""


class Toy:
    """A package with one kernel; each `run` imports it afresh, as a new process would."""

    def __init__(self, folder):
        self.folder = folder / "toy"
        self.folder.mkdir()
        files = {"__init__": "", "caller": CALLER, "callee": CALLEE}
        for name, text in (files | {"constants": "FACTOR = 10\nOFFSET = 1000\n"}).items():
            (self.folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def run(self, right=1):
        """Return the kernel's result, and whether it came from the cache."""
        self.forget()
        total = importlib.import_module("toy.caller").total
        pair = importlib.import_module("toy.callee").Pair(left=2, right=right)
        return total(pair), bool(total.stats.cache_hits)

    def child(self, **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
        command = [sys.executable, "-B", "-c", CHILD]
        return subprocess.check_output(command, cwd=self.folder.parent, env=environment, text=True)

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def block(self):
        """A file where the folder should be stops root too, unlike a permission."""
        (self.folder / "__pycache__").write_text("")

    def files(self):
        return list(self.folder.glob("__pycache__/*"))


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("BUDWOOD_CACHE", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    made = Toy(tmp_path)
    yield made
    made.forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("callee", "value * FACTOR", "value + FACTOR", 1111),
        ("callee", "100]", "200]", 1219),
        ("callee", "left: int\n    right: int", "right: int\n    left: int", 1119),
        ("constants", "FACTOR = 10", "FACTOR = 20", 1139),
        ("constants", "OFFSET = 1000", "OFFSET = 2000", 2119),
    ],
)
def test_a_change_in_another_file_is_noticed(toy, file, old, new, expected):
    assert toy.run() == (1119, False)
    toy.edit(file, old, new)
    assert toy.run() == (expected, False)
    assert toy.run() == (expected, True)


def test_a_comment_or_another_function_costs_no_compilation(toy):
    toy.run()
    toy.edit("callee", "@subkernel", "def other(): ...\n# Why.\n@subkernel")
    toy.edit("caller", "@kernel", "UNUSED = 3\n@kernel")
    assert toy.run() == (1119, True)


def test_each_signature_has_its_own_file(toy):
    assert [toy.run(1), toy.run(0.5)] == [(1119, False), (1119.5, False)]
    assert [toy.run(1), toy.run(0.5)] == [(1119, True), (1119.5, True)]


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped"])
def test_a_damaged_file_is_replaced(toy, damage):
    toy.run()
    [file] = toy.files()
    content = np.fromfile(file, np.uint8)
    content[len(content) // 3] ^= damage == "flipped"
    content[: {"empty": 0, "cut": 1000, "flipped": None}[damage]].tofile(file)
    assert [toy.run(), toy.run()] == [(1119, False), (1119, True)]


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_still_has_a_cache(toy, tmp_path, home_is_writable):
    toy.block()
    if not home_is_writable:
        (tmp_path / "home").write_text("")
    assert [toy.run(), toy.run()] == [(1119, False), (1119, True)]
    [file] = tmp_path.rglob("*.kernel")
    assert file.parts[-3] == ("home" if home_is_writable else f"budwood-{os.getuid()}")


def test_with_nowhere_to_write_kernels_run_and_one_warning_says_so(toy, tmp_path, caplog):
    toy.block()
    (tmp_path / "home").write_text("")
    temporary_cache_folder(create=True).chmod(0o777)  # Others could put code there.
    kernel_cache._warn_uncached.cache_clear()
    assert [toy.run(), toy.run()] == [(1119, False), (1119, False)]
    [warning] = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert "BUDWOOD_CACHE" in warning.getMessage()


def test_two_machines_compile_at_once_into_one_folder(toy):
    machines = [{}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}]
    if os.environ.get("NUMBA_CPU_NAME") == "generic":
        pytest.skip("this machine is the generic one")
    with ThreadPoolExecutor() as pool:
        first = list(pool.map(lambda machine: toy.child(**machine).split()[:2], machines))
    assert first == [["1119", "0"]] * 2
    assert len(toy.files()) == 2
    assert toy.child(**machines[1]).split() == ["1119", "1", "False"]


STAMPS = """
import importlib, sys
from budwood.core.kernel_stamp import code_stamp
from numba.extending import is_jitted
for module in [importlib.import_module(name) for name in sys.argv[1:]]:
    for name, value in vars(module).items():
        if is_jitted(value):
            print(module.__name__, name, code_stamp(value).hex())
"""


def test_every_kernel_has_the_same_stamp_in_every_process():
    """One that held an address, the order of a set or BLAS's last bits would be compiled anew."""
    root = Path(budwood.__file__).parent
    names = [
        ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for path in sorted(root.rglob("*.py"))
        if "@kernel" in path.read_text()
    ]
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", STAMPS, *names], env=os.environ | variables
        ).splitlines()
        for variables in (
            {"PYTHONHASHSEED": "1"},
            {"PYTHONHASHSEED": "2", "OPENBLAS_CORETYPE": "Nehalem"},
        )
    )
    assert len(first) > 100
    assert first == second
