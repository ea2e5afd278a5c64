"""What is surveyed: each command, on each kind of input that changes its work."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.bench import Bench
from benchmarks.survey import inputs
from benchmarks.survey.calls import Call
from benchmarks.survey.inputs import LINEAGES, SEQUENCES, TREE

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_LENGTH = {"DNA": 1_000, "protein": 300}
_READ_LENGTH = {"DNA": 150, "protein": 50}


class Case(NamedTuple):
    command: str
    unit: str  # What the sizes count.
    tiny: int
    usual: int
    arguments: Callable[[int], Arguments]  # Of a size.
    page: bool = False  # Whether to try the page too.

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.tiny, self.usual, 10 * self.usual) if self.usual > self.tiny else (self.tiny,)

    def call(self, size: int) -> Call:
        return Call(self.command, *self.arguments(size))


def _given(*arguments: object, **options: object) -> Arguments:
    return arguments, options


class Cases:
    """`output` runs a case at a size, for the cases that take its result."""

    def __init__(self, bench: Bench, output: Callable[[Case, int], Path]) -> None:
        self._bench, self._output = bench, output

    def all(self) -> list[Case]:
        return [
            *self._profiles(),
            *self._placing(),
            *self._results(),
            *self._references(),
            *self._alignments(),
            *self._trees(),
            *self._families_and_bins(),
        ]

    def _profiles(self) -> list[Case]:
        def short(size: int) -> Arguments:
            return _given(self._reads("DNA", 150, size))

        def long(size: int) -> Arguments:
            return _given(self._reads("DNA", 1_400, size))

        def table(size: int) -> Arguments:
            folder = inputs.variants(self._bench, size)
            return _given(folder / SEQUENCES, table=folder / "counts.tsv")

        def shotgun(size: int) -> Arguments:
            return _given(sorted(inputs.shotgun(self._bench, size).glob("*.fastq")))

        def on_markers(reads: object) -> Arguments:
            return _given(reads, reference=self._output(self._markers(), 200))

        return [
            Case("demo", "run", 1, 1, lambda _: _given(), page=True),
            Case("profile", "16S reads of 150 nt", 1, 5_000, short, page=True),
            Case("profile", "16S reads of 1,400 nt", 1, 200, long, page=True),
            self._samples(),
            Case("profile", "variants in 20 samples", 5, 500, table),
            Case("profile", "shotgun pairs, on 16S", 5_000, 30_000, shotgun),
            Case(
                "profile",
                "shotgun pairs, on proteins",
                5_000,
                30_000,
                lambda size: on_markers(shotgun(size)[0][0]),
            ),
            Case(
                "profile",
                "shotgun reads of 5 kb, on proteins",
                200,
                1_000,
                lambda size: on_markers(self._reads("genomes", 5_000, size)),
            ),
        ]

    def _samples(self) -> Case:
        def arguments(size: int) -> Arguments:
            return _given(sorted(inputs.amplicons(self._bench, size, 1_000).glob("*.fastq")))

        return Case("profile", "samples of 1,000 16S pairs", 1, 5, arguments, page=True)

    def _placing(self) -> list[Case]:
        def on_parts(kind: str) -> Case:
            def arguments(size: int) -> Arguments:
                reads = inputs.relatives(self._bench, kind, size, _LENGTH[kind]) / SEQUENCES
                alignment, tree = self._simulated(kind, size)
                return _given(reads, alignment=alignment, tree=tree)

            return Case("place", f"{kind} tips, no index", 8, 300, arguments, page=True)

        def grafted(size: int) -> Arguments:
            return _given(self._reads("DNA", 150, size), graft=True, extended_alignment=True)

        return [
            *map(self._placed, _LENGTH),
            *map(on_parts, _LENGTH),
            Case("place", "16S reads, grafted and aligned", 1, 1_000, grafted),
        ]

    def _placed(self, kind: str) -> Case:
        def arguments(size: int) -> Arguments:
            reference = self._output(self._built(kind), 600)
            return _given(self._reads(kind, _READ_LENGTH[kind], size), reference=reference)

        return Case("place", f"{kind} reads, on 600 tips", 1, 5_000, arguments)

    def _results(self) -> list[Case]:
        def of_reads(command: str, **options: object) -> Case:
            def arguments(size: int) -> Arguments:
                return _given([self._output(self._placed("DNA"), size)], **options)

            return Case(f"placements {command}", "reads", 1, 5_000, arguments)

        def label(size: int) -> Arguments:
            lineages = inputs.genes(self._bench, "DNA", 600) / LINEAGES
            return _given([self._output(self._placed("DNA"), size)], taxonomy=lineages)

        return [
            Case(
                "report", "samples", 1, 5, lambda size: _given(self._output(self._samples(), size))
            ),
            of_reads("merge"),
            of_reads("filter", min_weight=0.5),
            of_reads("extract", taxon="Bacteria"),
            of_reads("graft"),
            Case("placements label", "reads", 1, 5_000, label),
        ]

    def _references(self) -> list[Case]:
        def built(size: int) -> Arguments:
            return _given(self._output(self._built("DNA"), size))

        return [
            *map(self._built, _LENGTH),
            self._markers(),
            Case("reference describe", "tips", 8, 60, built),
            Case("reference export", "tips", 8, 60, built),
        ]

    def _built(self, kind: str) -> Case:
        def arguments(size: int) -> Arguments:
            folder = inputs.genes(self._bench, kind, size)
            return _given(folder / SEQUENCES, taxonomy=folder / LINEAGES)

        return Case("build", f"{kind} sequences", 8, 60, arguments, page=kind == "protein")

    def _markers(self) -> Case:
        def arguments(size: int) -> Arguments:
            folder = inputs.markers(self._bench, size)
            return _given(sorted(folder.glob("*.faa")), taxonomy=folder / LINEAGES)

        return Case("build", "genomes of 4 proteins", 8, 20, arguments)

    def _alignments(self) -> list[Case]:
        def adding(kind: str) -> Case:
            def arguments(size: int) -> Arguments:
                given = self._output(self._on_genes("align", kind, 50), 500)
                return _given(self._reads(kind, _READ_LENGTH[kind], size), add_to=given)

            return Case("align", f"{kind} reads, added to 500", 1, 1_000, arguments)

        def long(size: int) -> Arguments:
            return _given(inputs.simulated(self._bench, "DNA", 10, size) / SEQUENCES)

        def compared(size: int) -> Arguments:
            alignment = self._simulated("DNA", size)[0]
            return _given(alignment, alignment.with_name("shifted.fasta"))

        return [
            *(self._on_genes("align", kind, 50) for kind in _LENGTH),
            Case("align", "nt in each of 10", 100, 1_000, long),
            *map(adding, _LENGTH),
            Case("alignment compare", "sequences", 8, 300, compared),
            *(self._on_genes("outliers", kind, 200) for kind in _LENGTH),
        ]

    def _on_genes(self, command: str, kind: str, usual: int) -> Case:
        def arguments(size: int) -> Arguments:
            return _given(inputs.genes(self._bench, kind, size) / SEQUENCES)

        return Case(command, f"{kind} sequences", 8, usual, arguments, page=True)

    def _trees(self) -> list[Case]:
        def of_rows(command: str, kind: str, usual: int, **options: object) -> Case:
            def arguments(size: int) -> Arguments:
                files = self._simulated(kind, size)
                return _given(*files[: 2 if command == "score" else 1], **options)

            unit = f"{kind} sequences" + (f", {options['method']}" if options else "")
            page = command == "infer" and not options
            return Case(f"tree {command}", unit, 8, usual, arguments, page)

        def of_tree(command: str) -> Case:
            def arguments(size: int) -> Arguments:
                folder = inputs.simulated(self._bench, "DNA", size, 10)
                other = [[folder / "other" / TREE]] if command == "compare" else []
                return _given(folder / TREE, *other)

            return Case(f"tree {command}", "tips", 8, 3_000, arguments)

        return [
            *(of_rows("infer", kind, 100) for kind in _LENGTH),
            *(of_rows("infer", kind, 300, method="nj") for kind in _LENGTH),
            of_rows("infer", "DNA", 100, method="parsimony"),
            of_rows("infer", "DNA", 10, method="mcmc", generations=5_000),
            *(of_rows("distances", kind, 100) for kind in _LENGTH),
            *(of_rows("score", kind, 100) for kind in _LENGTH),
            *map(of_tree, ("root", "compare", "draw")),
            Case("tree simulate", "tips", 8, 300, lambda size: _given(tips=size, indel_rate=0.01)),
            Case("tree count", "tips", 8, 100, _given),
        ]

    def _families_and_bins(self) -> list[Case]:
        def families(size: int) -> Arguments:
            return _given(sorted(inputs.families(self._bench, size).glob("*.faa")))

        built = Case("family build", "unaligned families", 1, 3, families)

        def classified(unit: str, source: str, length: int, usual: int) -> Case:
            def arguments(size: int) -> Arguments:
                return _given(self._output(built, 30), self._reads(source, length, size))

            return Case("family classify", unit, 1, usual, arguments)

        def binned(length: int) -> Case:
            def arguments(size: int) -> Arguments:
                return _given(sorted(inputs.transcripts(self._bench, length, size).glob("*.fastq")))

            return Case("bin", f"genes, in pairs of {length} nt", 2, 10, arguments)

        return [
            built,
            classified("proteins", "protein", 300, 2_000),
            classified("reads of 150 nt", "genomes", 150, 3_000),
            classified("reads of 5 kb", "genomes", 5_000, 100),
            *map(binned, (75, 300)),
        ]

    def _reads(self, source: str, length: int, count: int) -> Path:
        return inputs.reads(self._bench, source, length, count) / SEQUENCES

    def _simulated(self, kind: str, tips: int) -> tuple[Path, Path]:
        folder = inputs.simulated(self._bench, kind, tips, _LENGTH[kind])
        return folder / "alignment.fasta", folder / TREE
