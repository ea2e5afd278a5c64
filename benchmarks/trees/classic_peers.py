"""PHYLIP, QuickTree, ModelFinder and MrBayes, each on one thread."""

from pathlib import Path

from benchmarks import fasta
from benchmarks.bench import Bench, Result
from benchmarks.process import Cost, run
from benchmarks.trees.search_data import ALIGNMENT

TREE = "tree.nwk"

# Its defaults, but for the model and a run long enough to serve as the truth.
_MRBAYES = """\
#NEXUS
begin data; dimensions ntax={taxa} nchar={columns}; format datatype=dna gap=-; matrix
{rows};
end;
begin mrbayes; set autoclose=yes seed={seed} swapseed={seed} usebeagle=no;
lset {model}; mcmc ngen=300000 samplefreq=100 printfreq=100000; sump;
sumt minpartfreq=0.001;
end;
"""


def phylip(bench: Bench, data: Path, program: str, *answers: object) -> Result:
    """Run with a menu's answers. Gaps become unknown, or they would count as a fifth state."""

    def search(folder: Path) -> Cost:
        rows = fasta.read(data / ALIGNMENT)
        lines = [f"{name:10}{row.replace('-', '?')}\n" for name, row in rows.items()]
        (folder / "infile").write_text(f"{len(rows)} {len(lines[0]) - 11}\n{''.join(lines)}")
        (folder / "answers").write_text("".join(f"{answer}\n" for answer in (*answers, "Y")))
        return run(folder, "sh", "-c", f"phylip {program} < answers")

    return bench.once(f"classic/{data.name}-{program}", search, peer=True)


def quicktree(bench: Bench, data: Path) -> Result:
    """Join neighbours by p-distances."""

    def join(folder: Path) -> Cost:
        lines = (f"{name} {row}\n" for name, row in fasta.read(data / ALIGNMENT).items())
        (folder / "input.sto").write_text(f"# STOCKHOLM 1.0\n{''.join(lines)}//\n")
        return run(folder, "quicktree", "-in", "a", "-out", "t", "input.sto", stdout=TREE)

    return bench.once(f"classic/{data.name}-QuickTree", join, peer=True)


def model_finder(bench: Bench, data: Path, tree: Path, *options: object) -> Result:
    def choose(folder: Path) -> Cost:
        inputs = ("-s", data / ALIGNMENT, "-te", tree, "-keep-ident", "-m", "MF", *options)
        return run(folder, "iqtree2", *inputs, "-nt", 1, "-seed", 1, "-pre", "iq")

    return bench.once(f"classic/{data.name}-ModelFinder", choose, peer=True)


def mrbayes(bench: Bench, data: Path, name: str, model: str) -> Result:
    def sample(folder: Path) -> Cost:
        rows = fasta.read(data / ALIGNMENT)
        script = _MRBAYES.format(
            taxa=len(rows),
            columns=len(next(iter(rows.values()))),
            rows="".join(f"{taxon} {row}\n" for taxon, row in rows.items()),
            seed=bench.seed,
            model=model,
        )
        (folder / "run.nex").write_text(script)
        return run(folder, "mb", "run.nex")

    return bench.once(f"classic/{data.name}-MrBayes-{name}", sample, peer=True)
