"""What budwood asks of other packages is declared, public, and not loaded before it is needed."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml

import budwood

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SOURCES = {
    path.relative_to(ROOT / "src/budwood").as_posix(): ast.parse(path.read_bytes())
    for path in (ROOT / "src/budwood").rglob("*.py")
}
DISTRIBUTIONS = {"biom": "biom-format", "skbio": "scikit-bio", "zlib_ng": "zlib-ng"}
BROUGHT_BY = {"llvmlite": "numba", "werkzeug": "flask"}
OPTIONAL = {
    *("cloudpickle", "dask", "distributed"),  # The cluster extra.
    *("q2_fragment_insertion", "q2_types", "qiime2"),
    "typing_extensions",  # For type checkers only.
}

PRIVATE = {
    # Numba has no public way to give a function another cache, or to spare it reference counts.
    ("core/jit.py", "_cache"),
    ("core/jit.py", "_nrt"),
    ("core/kernel_cache.py", "_rebuild"),
    ("core/kernel_cache.py", "_reduce"),
    ("core/kernel_cache.py", "numba.core.compiler.CompileResult"),
    ("core/kernel_cache.py", "numba.core.runtime.rtsys"),
    ("core/kernel_cache.py", "numba.core.serialize.dumps"),
    ("core/simd.py", "numba.core.cgutils"),  # Numba's guide to extensions uses it.
    # q2-fragment-insertion exports none of its formats.
    ("dropin/qiime/types.py", "q2_fragment_insertion._format.PlacementsFormat"),
    ("dropin/qiime/types.py", "q2_fragment_insertion._format.SeppReferenceDirFmt"),
}
DOCUMENTED = {"_asdict", "_exit", "_field_defaults", "_fields", "_make", "_replace"}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def underscored(tree):
    """Return the private names that a file uses, and those that it defines."""
    used, defined = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            is_own = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
            (defined if is_own and isinstance(node.ctx, ast.Store) else used).add(node.attr)
        elif isinstance(node, ast.keyword) and node.arg:
            used.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
    return {name for name in used - DOCUMENTED if re.match("_[^_]", name)}, defined


def test_only_public_names_are_used_but_for_those_listed():
    found = {
        (file, name)
        for file, tree in SOURCES.items()
        for name in imported(tree)
        if re.search(r"(^|\.)_[^_]|^numba\.core\.", name) and not name.startswith("budwood.")
    }
    names = {file: underscored(tree) for file, tree in SOURCES.items()}
    found |= {(file, name) for file, (used, _) in names.items() for name in used}
    ours = {name for _, defined in names.values() for name in defined}
    assert {(file, name) for file, name in found - PRIVATE if name not in ours} == set()
    assert PRIVATE - found == set()


def test_the_dependencies_are_what_is_imported():
    modules = {name.partition(".")[0] for tree in SOURCES.values() for name in imported(tree)}
    modules -= {"budwood", *sys.stdlib_module_names, *OPTIONAL}
    needed = {BROUGHT_BY.get(name) or DISTRIBUTIONS.get(name, name) for name in modules}
    assert needed == {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"]}


def test_the_conda_recipe_agrees_with_pyproject():
    recipe = yaml.safe_load((ROOT / "conda/recipe.yaml").read_text())
    wanted = [line for line in PROJECT["dependencies"] if ";" not in line]
    given = [
        line.replace(" ", "").removeprefix("python-") for line in recipe["requirements"]["run"]
    ]
    assert sorted(given) == sorted([*wanted, f"python{PROJECT['requires-python']}"])
    scripts = dict(line.split(" = ") for line in recipe["build"]["python"]["entry_points"])
    assert (recipe["package"]["version"], scripts) == (budwood.__version__, PROJECT["scripts"])


def loaded_by(code):
    shown = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", shown], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_help_loads_no_numerical_library():
    assert not loaded_by("from budwood.cli.main import main; main(['-h'])") & {"numpy", "numba"}


def test_no_job_loads_a_slow_library_before_it_needs_it():
    jobs = [
        "budwood." + name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in SOURCES
        if name.startswith("jobs/")
    ]
    slow = {"biom", "dask", "distributed", "h5py", "pandas", "rich", "skbio"}
    slow |= {f"scipy.{part}" for part in ("linalg", "optimize", "sparse", "special", "stats")}
    assert sorted(loaded_by(f"import {', '.join(jobs)}") & slow) == []
