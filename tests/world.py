"""A small simulated reference on disk, and the command line run in process."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support import codes, evolve, random_tree, text

from budwood.cli.main import main
from budwood.core.alphabet import COMPLEMENT, DNA
from budwood.formats.newick import format_newick

MODEL = "GTR{1/2/1/1/2/1}+FU{0.25/0.25/0.25/0.25}+G4m{0.9}"


def turn(letters):
    return text(COMPLEMENT[codes(letters)][::-1])


def bases(count, rng):
    return text(rng.integers(4, size=count))


def fasta(path, records):
    pairs = records.items() if isinstance(records, dict) else records
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f">{name}\n{letters}\n" for name, letters in pairs))
    return path


def fastq_text(records):
    pairs = records.items() if isinstance(records, dict) else records
    return "".join(f"@{name}\n{letters}\n+\n{'I' * len(letters)}\n" for name, letters in pairs)


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def strict_json(path):
    def refuse(constant):
        raise ValueError(constant)

    return json.loads(path.read_text(), parse_constant=refuse)


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def budwood(*words):
    return main([str(word) for word in words])


@dataclass
class World:
    """A reference folder, whose files also serve as --alignment, --tree and --taxonomy."""

    folder: Path
    tree: object
    rows: dict
    lineages: dict

    @classmethod
    def simulate(cls, folder, tips=48, width=500, alphabet=DNA, model=MODEL):
        rng = np.random.default_rng(1)
        tree = random_tree(tips, rng, 0.02)
        tree = tree.with_lengths(tree.length + 0.01)
        evolved = evolve(tree, width, rng, alphabet.size, deletions=0.01)
        rows = {
            name: text(row, alphabet) for name, row in zip(tree.tip_names, evolved, strict=True)
        }
        start, stop = tree.tip_span
        lineages = {}
        for name, tip in zip(tree.tip_names, tree.tips, strict=True):
            path = [tip]
            while tree.parent[path[-1]] != tree.root:
                path.append(tree.parent[path[-1]])
            steps = ["d__Life"]
            for rank, most in zip("pcofgs", (tips, 24, 16, 10, 5, 1), strict=True):
                top = [node for node in path if stop[node] - start[node] <= most][-1]
                steps.append(f"{rank}__{rank.upper()}{top}")
            lineages[name] = "; ".join(steps)
        fasta(folder / "ref.fasta", rows)
        (folder / "ref.nwk").write_text(format_newick(tree))
        (folder / "model.txt").write_text(f"{model}, noname = 1-{width}\n")
        (folder / "taxonomy.tsv").write_text("".join(f"{n}\t{t}\n" for n, t in lineages.items()))
        names = ("ref.fasta", "ref.nwk", "model.txt", "taxonomy.tsv")
        files = dict(zip(("alignment", "tree", "model", "taxonomy"), names, strict=True))
        listing = {"format": 1, "name": "toy", "marker": "16S", "single_copy": False}
        (folder / "reference.json").write_text(json.dumps(listing | {"files": files}))
        return cls(folder, tree, rows, lineages)

    def parts(self, **changed):
        """The options that name this reference's files one by one; None leaves one out."""
        files = json.loads((self.folder / "reference.json").read_text())["files"]
        given = {role: self.folder / name for role, name in files.items()} | changed
        return [word for role, path in given.items() if path for word in (f"--{role}", path)]

    def piece(self, tip="t0", start=100, length=200):
        return self.rows[tip].replace("-", "")[start : start + length]

    def reads(self, count, seed=0):
        """Fragments of random tips, named after them."""
        rng = np.random.default_rng(seed)
        tips = rng.choice(list(self.rows), count)
        return {f"{t}_{i}": self.piece(t, rng.integers(250)) for i, t in enumerate(tips)}
