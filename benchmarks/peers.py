"""The programs budwood is compared with, each on one thread."""

import re
from pathlib import Path

from benchmarks import fasta
from benchmarks.bench import Contestant
from benchmarks.datasets import Dataset
from benchmarks.process import Cost, run

JPLACE = "placements.jplace"
LABELS = "reads.tsv"

# pplacer reads only the report of RAxML 7, so SEPP gets the fitted model in that wording.
RAXML_7_REPORT = """\
This is RAxML version 7.2.3
Partition: 0
DataType: DNA
Substitution Matrix: GTR
Base frequencies: {frequencies}
alpha[0]: {alpha} rates[0] ac ag at cg ct gt: {rates}
"""


def epa_ng(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    """Place aligned reads. With its default scalers EPA-ng is slower and less accurate."""
    reference = ("-t", dataset / "ref.nwk", "-s", dataset / "ref.fasta")
    options = ("-m", dataset / "ref.bestModel", "-T", 1, "--rate-scalers", "off")
    cost = run(folder, "epa-ng", *reference, "-q", reads, *options)
    (folder / "epa_result.jplace").rename(folder / JPLACE)
    return cost


def hmmalign_epa_ng(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    """Align reads with one HMM, then place them; the conversion between is not charged."""
    alphabet = "--amino" if dataset.protein else "--dna"
    cost = run(folder, "hmmbuild", alphabet, "--cpu", 0, "ref.hmm", dataset / "ref.fasta")
    cost += run(folder, "hmmalign", alphabet, "--outformat", "A2M", "ref.hmm", reads, stdout="a2m")
    lines = map(str.split, (folder / "ref.hmm").read_text().splitlines())
    columns = [int(words[-5]) - 1 for words in lines if len(words) > 9 and words[0].isdigit()]
    width, aligned = dataset.width, {}
    for record in (folder / "a2m").read_text().split(">")[1:]:
        name, _, text = record.partition("\n")
        states = dict(zip(columns, re.sub(r"[a-z.\n]", "", text), strict=True))
        row = "".join(states.get(column, "-") for column in range(width))
        if row.strip("-"):  # EPA-ng stops at an empty row.
            aligned[name.strip()] = row
    return cost + epa_ng(folder, dataset, fasta.write(folder / "aligned.fasta", aligned))


def orient_hmmalign_epa_ng(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    """hmmalign reads one strand only, so VSEARCH turns the reads first."""
    database = fasta.write(folder / "db.fasta", fasta.ungapped(fasta.read(dataset / "ref.fasta")))
    forward = folder / "forward.fasta"
    cost = run(folder, "vsearch", "--orient", reads, "--db", database, "--fastaout", forward)
    return cost + hmmalign_epa_ng(folder, dataset, forward)


def sepp(folder: Path, dataset: Dataset, reads: Path) -> Cost:
    """SEPP with its default subset sizes, a tenth of the tips each."""
    terms = re.findall(r"\{(.*?)\}", (dataset / "ref.bestModel").read_text())
    rates, frequencies, alpha = (term.replace("/", " ") for term in terms)
    report = folder / "RAxML_info"
    report.write_text(RAXML_7_REPORT.format(rates=rates, frequencies=frequencies, alpha=alpha))
    reference = ("-t", dataset / "ref.nwk", "-a", dataset / "ref.fasta", "-r", report)
    options = ("-m", "dna", "-x", 1, "-d", folder, "-p", folder / "tmp")
    cost = run(folder, "run_sepp.py", *reference, "-f", reads, *options)
    (folder / "output_placement.json").rename(folder / JPLACE)
    return cost


def sintax(folder: Path, dataset: Dataset, reads: Path, strand: str = "plus") -> Cost:
    """Label reads with VSEARCH's SINTAX at 0.8."""
    rows = fasta.ungapped(fasta.read(dataset / "ref.fasta"))
    database = {}
    for line in (dataset / "taxonomy.tsv").read_text().splitlines():
        name, lineage = line.split("\t")
        taxa = lineage.replace(",", "").replace("__", ":").replace("; ", ",")
        database[f"{name};tax={taxa};"] = rows[name]
    inputs = ("--sintax", reads, "--db", fasta.write(folder / "db.fasta", database))
    options = ("--sintax_cutoff", 0.8, "--strand", strand, "--notrunclabels", "--randseed", 1)
    cost = run(folder, "vsearch", *inputs, *options, "--threads", 1, "--tabbedout", "sintax.tsv")
    with (folder / LABELS).open("w") as labels:
        labels.write("id\tlineage\n")
        for line in (folder / "sintax.tsv").read_text().splitlines():
            name, _, _, taxa, *_ = (line + "\t\t\t").split("\t")
            labels.write(f"{name}\t{taxa.replace(':', '__').replace(',', '; ')}\n")
    return cost


EPA_NG = Contestant("EPA-ng", epa_ng, aligned=True)
HMM_EPA_NG = Contestant("hmmalign + EPA-ng", hmmalign_epa_ng)
ORIENT_HMM_EPA_NG = Contestant("orient + hmmalign + EPA-ng", orient_hmmalign_epa_ng)
SEPP = Contestant("SEPP", sepp)
SINTAX = Contestant("SINTAX", sintax)
