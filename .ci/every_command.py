"""Run each of budwood's commands once, as a stranger's machine would.

Usage: python every_command.py

It uses the budwood of the Python that runs it, in an empty folder, with no program on PATH and in
the C locale. The run also compiles the usual kernels, which is why the Dockerfile calls it.
"""

import os
import random
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

SCRIPTS = Path(sysconfig.get_path("scripts"))
PARTS = "-a dna/alignment.fasta -t dna/tree.nwk"
SIMULATIONS = """
budwood tree simulate --tips 40 --length 600 --branch-length 0.02 --indel-rate 0.02 -o dna
budwood tree simulate --tips 12 --length 150 --model LG+G --seed 1 -o first
budwood tree simulate --tips 12 --length 150 --model LG+G --seed 2 -o second
"""
# Each command, and after `=>` a file that it must write, or `-` for standard output.
COMMANDS = f"""
budwood demo => budwood-demo/report.html
budwood build dna/sequences.fasta --taxonomy lineages.tsv -o ref => ref/reference.json
budwood build kinase.faa --taxonomy lineages.tsv -o proteins => proteins/reference.json
budwood reference describe ref => -
budwood reference export ref -o ref.zip => ref.zip
budwood place reads.fasta -r ref --graft --extended-alignment -o placed => placed/grafted.nwk
budwood place peptides.faa -r proteins -o peptides => peptides/placements.jplace
budwood profile reads.fasta -r ref.zip -o profiled => profiled/profile.biom
budwood profile reads.fasta -r ref --table counts.biom -o counted => counted/profile.tsv
budwood report placed => placed/report.html
budwood placements merge placed -o all.jplace => all.jplace
budwood placements filter placed --min-weight 0.5 -o sure.jplace => sure.jplace
budwood placements extract placed --taxon G0 -o clade.jplace => clade.jplace
budwood placements graft placed -o grafted.nwk => grafted.nwk
budwood placements label all.jplace --taxonomy lineages.tsv -o labels.tsv => labels.tsv
budwood align dna/sequences.fasta -o aligned.fasta --tree-out aligned.nwk => aligned.nwk
budwood align reads.fasta --add-to aligned.fasta -o extended.fasta => extended.fasta
budwood alignment compare dna/alignment.fasta aligned.fasta => -
budwood tree infer aligned.fasta -o ml.nwk => ml.nwk
budwood tree infer aligned.fasta --method nj => -
budwood tree infer aligned.fasta --method upgma => -
budwood tree infer aligned.fasta --method bme => -
budwood tree infer aligned.fasta --method parsimony => -
budwood tree infer four.fasta --method mcmc => -
budwood tree score aligned.fasta ml.nwk => -
budwood tree root ml.nwk => -
budwood tree compare dna/tree.nwk ml.nwk => -
budwood tree count 10 => -
budwood tree distances aligned.fasta => -
budwood tree draw ml.nwk => -
budwood family build kinase.faa ligase.faa -o families => families
budwood family classify families kinase.faa => -
budwood outliers kinase.faa => -
budwood bin reads.fasta -o bins => bins/bins.tsv
budwood completion bash => -
run_sepp.py {PARTS} -f reads.fasta -o sepp => sepp_placement.json
run-sepp.sh reads.fasta inserted {PARTS} => inserted_placement.tog.tre
run_upp.py -s reads.fasta {PARTS} -o upp => upp_alignment.fasta
run_pasta.py -i kinase.faa => pastajob.tre
run_tipp3.py abundance -i reads.fasta -r ref => tipp3_output/abundance.genus.tsv
"""
BIOM = """
import numpy
from biom import Table
from biom.util import biom_open
with biom_open("counts.biom", "w") as file:
    table = Table(numpy.ones((600, 2)), [f"read{n}" for n in range(600)], ["a", "b"])
    table.to_hdf5(file, "a test")
"""


class CommandError(Exception):
    pass


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(PATH=folder, LC_ALL="C")
        lines = COMMANDS.strip().splitlines()
        check_coverage(["budwood"], [*SIMULATIONS.splitlines(), *lines, "budwood serve "])
        for line in SIMULATIONS.strip().splitlines():
            run(line)
        make_inputs()
        passed = [works(*line.split(" => ")) for line in lines]
        check_page()
    if not all(passed):
        sys.exit(f"{passed.count(False)} of {len(passed)} commands failed.")
    print("Every command works.")


def works(command: str, result: str) -> bool:
    try:
        printed = run(command)
        if not (printed if result == "-" else Path(result).stat().st_size):
            raise CommandError(f"{command}: the result is empty")
    except (CommandError, FileNotFoundError) as error:
        print(f"FAILED   {error}", flush=True)
        return False
    return True


def run(line: str) -> str:
    program, *words = shlex.split(line)
    started = time.monotonic()
    done = subprocess.run([SCRIPTS / program, *words], capture_output=True, text=True)
    if done.returncode or "Warning" in done.stderr:
        raise CommandError(f"{line}: status {done.returncode}\n{done.stderr}")
    if "--help" not in words:
        print(f"{time.monotonic() - started:5.1f} s  {line}", flush=True)
    return done.stdout


def check_coverage(command: list[str], lines: list[str]) -> None:
    """Fail if `--help` lists a command that this script does not run."""
    name = " ".join(command)
    if not any(line.startswith(f"{name} ") for line in lines):
        sys.exit(f"{name} is not among the commands that are tried")
    text = run(f"{name} --help")
    if text.startswith(f"Usage: {name} COMMAND"):
        for member in re.findall(r"^[│|] ([a-z]+) ", text, re.MULTILINE):
            check_coverage([*command, member], lines)


def make_inputs() -> None:
    genes = records("dna/sequences.fasta")
    draw = random.Random(0)
    pieces = [(draw.choice(list(genes.values())), draw.randrange(400)) for _ in range(600)]
    write("reads.fasta", {f"read{n}": gene[at : at + 150] for n, (gene, at) in enumerate(pieces)})
    write("four.fasta", dict(list(records("dna/alignment.fasta").items())[:4]))
    write("kinase.faa", records("first/sequences.fasta"))
    write("peptides.faa", {f"of_{name}": row[:80] for name, row in records("kinase.faa").items()})
    write("ligase.faa", records("second/sequences.fasta"))
    tips = re.findall(r"[(,]([^(,:]+)", Path("dna/tree.nwk").read_text())
    ranks = "d__Bacteria; p__P; c__C; o__O{}; f__F{}; g__G{}; s__S{}"
    Path("lineages.tsv").write_text(
        "".join(
            f"{tip}\t{ranks.format(n // 20, n // 10, n // 5, n)}\n" for n, tip in enumerate(tips)
        )
    )
    subprocess.run([sys.executable, "-c", BIOM], check=True)


def records(path: str) -> dict[str, str]:
    entries = (entry.split() for entry in Path(path).read_text().split(">")[1:])
    return {name: "".join(lines) for name, *lines in entries}


def write(path: str, sequences: dict[str, str]) -> None:
    Path(path).write_text("".join(f">{name}\n{letters}\n" for name, letters in sequences.items()))


def check_page() -> None:
    command = [SCRIPTS / "budwood", "serve", "--no-browser", "--folder", "jobs"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            link = server.stdout.readline().decode().strip()
            for path in ("", "setup", "static/page.js"):
                build_opener(ProxyHandler({})).open(link + path).close()
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
