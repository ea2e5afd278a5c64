"""The jobs that the page offers, with the few options that matter, as command lines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

RESULTS = "results"  # The output folder, beside the uploaded files.
REPORT = "report.html"
EMBEDDED, PACKAGE, PARTS = "", "package", "parts"  # Other references are ids of build jobs.


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    help: str = ""
    flag: str | None = None  # None for positional arguments.
    type: Literal["files", "choice", "reference", "switch", "number", "text"] = "files"
    on: bool = False  # A switch's default.
    required: bool = False
    most: int | None = 1  # Of files.
    choices: Mapping[str, str] = field(default_factory=dict)  # "" leaves the flag out.
    when: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Other fields' values.
    advanced: bool = False


@dataclass(frozen=True)
class Kind:
    title: str
    about: str
    command: tuple[str, ...]
    fields: tuple[Field, ...]
    outputs: tuple[str, ...] = ("-o", RESULTS)
    then: tuple[str, ...] = ()  # A second command.
    title_flag: str | None = None  # Passes the job's title on.


def _input(label: str, help: str, most: int | None = 1) -> Field:
    return Field("input", label, help, required=True, most=most)


def _file_outputs(name: str, *others: str) -> tuple[str, ...]:
    return "-o", f"{RESULTS}/{name}", *others, "--report", f"{RESULTS}/{REPORT}"


_LINEAGES = "A table of names and their lineages."


def _reference(*, needs_lineages: bool) -> tuple[Field, ...]:
    choices = {
        EMBEDDED: "16S rRNA, built in",
        PACKAGE: "A reference package of my own",
        PARTS: "An alignment and tree of my own",
    }
    packages = "A zip from budwood, pplacer or TIPP, or a QIIME 2 SEPP database."
    models = "From RAxML, IQ-TREE or FastTree. Without one, it is fitted."
    of_package = partial(Field, type="files", when={"reference": (PACKAGE,)})
    part = partial(Field, type="files", when={"reference": (PARTS,)})
    return (
        Field(
            "reference",
            "Reference",
            "Those you build here join the list.",
            "-r",
            type="reference",
            choices=choices,
        ),
        of_package("package", "Package", packages, "-r", required=True),
        of_package("lineages", "Taxonomy", "If the package has none.", "--taxonomy"),
        part("alignment", "Alignment", "Aligned FASTA.", "--alignment", required=True),
        part("tree", "Tree", "Newick, with the same names.", "--tree", required=True),
        part("taxonomy", "Taxonomy", _LINEAGES, "--taxonomy", required=needs_lineages),
        part("model", "Model", models, "--model"),
    )


_CONFIDENCE = Field(
    "confidence",
    "Least confidence",
    "From 0 to 1. Leave it empty for the default rule, which also guards against novel taxa.",
    "--confidence",
    type="number",
    advanced=True,
)
_GRAFT = Field(
    "graft",
    "Write the tree with the sequences as tips",
    "",
    "--graft",
    type="switch",
    advanced=True,
)
_MEMORY = Field(
    "memory",
    "Most memory",
    "Such as 8G. A job that cannot fit is refused at its start, with an estimate.",
    "--memory",
    type="text",
    advanced=True,
)
_DROP = Field(
    "drop_outliers",
    "Leave out sequences that do not belong",
    "Otherwise they are kept, with a warning.",
    "--drop-outliers",
    type="switch",
)
_METHODS = {
    "": "Maximum likelihood",
    "mcmc": "Bayesian (MCMC)",
    "parsimony": "Parsimony",
    "bme": "Minimum evolution",
    "nj": "Neighbour joining",
    "upgma": "UPGMA",
}

KINDS = {
    "profile": Kind(
        "Profile",
        "Find out what is in your samples.",
        ("profile",),
        (
            _input("Reads", "FASTQ or FASTA, compressed or not. Pairs are found by name.", None),
            *_reference(needs_lineages=True),
            Field(
                "samples",
                "Sample sheet",
                "A table with a column “sample”. Its other columns colour the report.",
                "--samples",
            ),
            Field(
                "table",
                "Count table",
                "If the reads are ASVs or OTUs: their counts by sample, as TSV or BIOM.",
                "--table",
            ),
            _CONFIDENCE,
            _GRAFT,
            _MEMORY,
        ),
    ),
    "place": Kind(
        "Place",
        "See where sequences sit on a reference tree.",
        ("place",),
        (
            _input("Sequences", "One FASTA or FASTQ file, or the two files of paired reads.", 2),
            *_reference(needs_lineages=False),
            _CONFIDENCE,
            _GRAFT,
            Field(
                "extended",
                "Write the alignment with the sequences added",
                "",
                "--extended-alignment",
                type="switch",
                advanced=True,
            ),
            _MEMORY,
        ),
        then=("report", RESULTS),
    ),
    "align": Kind(
        "Align",
        "Align sequences, and estimate their tree.",
        ("align",),
        (
            _input("Sequences", "DNA, RNA or protein, in FASTA."),
            Field("add_to", "Add to an alignment", "Its columns are kept.", "--add-to"),
            Field(
                "with_tree",
                "Estimate the tree too",
                "This takes longer.",
                f"--tree-out={RESULTS}/tree.nwk",
                type="switch",
                on=True,
            ),
            _DROP,
            _MEMORY,
        ),
        _file_outputs("alignment.fasta", "--table-out", f"{RESULTS}/notes.tsv"),
    ),
    "tree": Kind(
        "Tree",
        "Infer a tree, with support for its branches.",
        ("tree", "infer"),
        (
            _input("Sequences", "Aligned or not: FASTA, PHYLIP, NEXUS, Stockholm or Clustal."),
            Field("method", "Method", "", "--method", type="choice", choices=_METHODS),
            Field(
                "outgroup",
                "Outgroup",
                "Names to root the tree on, separated by commas.",
                "--outgroup",
                type="text",
            ),
            Field(
                "bootstrap",
                "Bootstrap replicates",
                "Without them, maximum likelihood gives quick local supports.",
                "--bootstrap",
                type="number",
                when={"method": tuple(method for method in _METHODS if method != "mcmc")},
            ),
            _MEMORY,
        ),
        _file_outputs("tree.nwk"),
    ),
    "outliers": Kind(
        "Outliers",
        "Find the sequences that do not belong.",
        ("outliers",),
        (_input("Sequences", "One gene or protein family, in FASTA."), _MEMORY),
        _file_outputs("outliers.tsv", "--cleaned", f"{RESULTS}/cleaned.fasta"),
    ),
    "build": Kind(
        "Build",
        "Make a reference for any marker.",
        ("build",),
        (
            _input("Sequences", "FASTA, aligned or not; one file for each marker.", None),
            Field(
                "taxonomy",
                "Taxonomy",
                f"{_LINEAGES} Without one, they are read from the FASTA headers.",
                "--taxonomy",
            ),
            Field("tree", "Tree", "Newick. Without one, it is estimated.", "--tree"),
            _DROP,
            _MEMORY,
        ),
        title_flag="--name",
    ),
    "demo": Kind("Example", "Profile a small simulated gut community.", ("demo",), ()),
}
