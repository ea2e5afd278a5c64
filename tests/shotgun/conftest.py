"""Genomes that hold three simulated marker genes, with nucleotide and protein references."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from skbio import DNA as Nucleotides
from support import evolve, random_tree, text
from world import MODEL, bases, fasta, turn

import budwood
from budwood.core.alphabet import PROTEIN
from budwood.formats.newick import format_newick

LENGTHS = {"short": 110, "middle": 160, "long": 260}  # In codons.
SPACER = 400
CODONS = {}
for _codon in (a + b + c for a in "ACGT" for b in "ACGT" for c in "ACGT"):
    CODONS.setdefault(str(Nucleotides(_codon).translate(11)), []).append(_codon)


@dataclass
class Organisms:
    folder: Path
    tree: object
    lineages: dict
    proteins: dict  # By marker and tip, as are the genes.
    genes: dict

    def genome(self, tip, markers=LENGTHS):
        """The genes between random spacers; the middle one is on the other strand."""
        rng = np.random.default_rng(int(tip[1:]))
        genes = [(turn if m == "middle" else str)(self.genes[m][tip]) for m in markers]
        return "".join(bases(SPACER, rng) + gene for gene in genes) + bases(SPACER, rng)

    def reads(self, depths, length=150, seed=0):
        """Evenly spaced reads on both strands, named after their genomes."""
        reads = []
        for tip, depth in depths.items():
            genome = self.genome(tip)
            for at in np.arange(0, len(genome) - length, length / depth).astype(int):
                reads.append((f"{tip}_{at}", (turn if at % 2 else str)(genome[at : at + length])))
        return dict(reads[at] for at in np.random.default_rng(seed).permutation(len(reads)))

    def species(self, tip):
        return self.lineages[tip].rpartition("s__")[2]

    def write(self, name, *, protein, without=None):
        """`without` gives, by marker, the tips that are left out."""
        for marker, rows in (self.proteins if protein else self.genes).items():
            folder, gone = self.folder / name / marker, (without or {}).get(marker, ())
            kept = np.array([tip not in gone for tip in self.tree.tip_names])
            tree = self.tree.keep_tips(kept)[0]
            fasta(folder / "aln.fasta", {tip: rows[tip] for tip in tree.tip_names})
            (folder / "tree.nwk").write_text(format_newick(tree))
            (folder / "model").write_text(f"{'LG+G4m{1.0}' if protein else MODEL}, x = 1-9\n")
            (folder / "tax.tsv").write_text(
                "".join(f"{t}\t{self.lineages[t]}\n" for t in tree.tip_names)
            )
            files = {
                "alignment": "aln.fasta",
                "tree": "tree.nwk",
                "model": "model",
                "taxonomy": "tax.tsv",
            }
            listing = {"format": 1, "marker": marker, "files": files}
            (folder / "reference.json").write_text(json.dumps(listing))
        listing = {"format": 2, "name": name, "single_copy": True, "markers": list(LENGTHS)}
        (self.folder / name / "reference.json").write_text(json.dumps(listing))
        return self.folder / name


@pytest.fixture(scope="session")
def organisms(tmp_path_factory):
    rng = np.random.default_rng(3)
    tree = random_tree(40, rng, 0.04)
    tree = tree.with_lengths(tree.length + 0.03)
    start, stop = tree.tip_span
    lineages = {}
    for name, tip in zip(tree.tip_names, tree.tips, strict=True):
        path = [tip]
        while tree.parent[path[-1]] != tree.root:
            path.append(tree.parent[path[-1]])
        tops = (
            [n for n in path if stop[n] - start[n] <= most][-1] for most in (40, 24, 16, 10, 5, 1)
        )
        steps = (f"{rank}__{rank.upper()}{top}" for rank, top in zip("pcofgs", tops, strict=True))
        lineages[name] = "; ".join(["d__Life", *steps])
    proteins, genes = {}, {}
    for marker, length in LENGTHS.items():
        rows = evolve(tree, length, rng, PROTEIN.size, deletions=0)
        proteins[marker] = dict(zip(tree.tip_names, (text(r, PROTEIN) for r in rows), strict=True))
        choice = rng.integers(12, size=length)
        genes[marker] = {
            tip: "".join(CODONS[a][n % len(CODONS[a])] for a, n in zip(row, choice, strict=True))
            for tip, row in proteins[marker].items()
        }
    return Organisms(tmp_path_factory.mktemp("organisms"), tree, lineages, proteins, genes)


@pytest.fixture(autouse=True, scope="module")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUDWOOD_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(scope="module")
def folders(organisms):
    """`t7` is in no marker, and `t21` only in the short one."""
    without = {marker: ["t7", *["t21"] * (marker != "short")] for marker in LENGTHS}
    kinds = ("nucleotide", "protein")
    return {k: organisms.write(k, protein=k == "protein", without=without) for k in kinds}


@pytest.fixture(scope="module")
def references(folders, _private_cache):
    return {kind: budwood.load_reference(folder, threads=1) for kind, folder in folders.items()}


@pytest.fixture(params=["nucleotide", "protein"])
def reference(request, references):
    return references[request.param]
