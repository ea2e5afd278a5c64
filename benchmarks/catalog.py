"""Every benchmark by name. Each is imported only when it runs, so one may lack a library."""

import pkgutil
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.process import NotMeasured
from benchmarks.report import Report


class Benchmark(NamedTuple):
    function: str  # MODULE:NAME, within this package.
    seed: int = 2  # That of the published figures.

    def run(self, bench: Bench) -> Report:
        try:
            return pkgutil.resolve_name(f"benchmarks.{self.function}")(bench)
        except (ModuleNotFoundError, FileNotFoundError) as error:
            raise NotMeasured(str(error)) from error


BENCHMARKS = {
    "gold": Benchmark("placement:gold"),
    "placement": Benchmark("placement:other_sets"),
    "threads": Benchmark("placement:threads"),
    "labels": Benchmark("labels:labels"),
    "embedded": Benchmark("embedded:embedded"),
    "mocks": Benchmark("mocks:mocks"),
    "huge": Benchmark("huge:run"),
    "huge-million": Benchmark("huge:million"),
    "scale": Benchmark("scale.memory:level"),
    "cluster": Benchmark("scale.cluster:beside_threads"),
    "shotgun": Benchmark("shotgun.accuracy:accuracy"),
    "shotgun-speed": Benchmark("shotgun.speed:speed"),
    "build": Benchmark("building.experiments:builds"),
    "mislabels": Benchmark("building.experiments:mislabels"),
    "align-simulated": Benchmark("alignment.accuracy:simulated", 1),
    "align-extreme": Benchmark("alignment.accuracy:extreme", 1),
    "align-fragments": Benchmark("alignment.accuracy:fragments", 1),
    "align-rrna": Benchmark("alignment.accuracy:ribosomal", 1),
    "align-balibase": Benchmark("alignment.accuracy:balibase", 1),
    "align-families": Benchmark("alignment.accuracy:families", 1),
    "align-scale": Benchmark("alignment.scale:scale", 1),
    "search": Benchmark("trees.search:default_search"),
    "search-large": Benchmark("trees.search:large_search"),
    "search-divergent": Benchmark("trees.search:divergent_search", 1),
    "search-empirical": Benchmark("trees.search:empirical_search", 1),
    "thorough": Benchmark("trees.search:thorough_search", 1),
    "16s-tree": Benchmark("trees.search:ribosomal", 1),
    "models": Benchmark("trees.models:models", 1),
    "nj": Benchmark("trees.classic:joining", 1),
    "parsimony": Benchmark("trees.classic:parsimony", 1),
    "mcmc": Benchmark("trees.bayes:mcmc"),
    "long-branches": Benchmark("trees.long_branches:long_branches", 1),
    "families": Benchmark("families.classification:accuracy", 1),
    "family-speed": Benchmark("families.classification:speed", 1),
    "outliers": Benchmark("outliers.experiments:outliers", 7),
    "outlier-methods": Benchmark("outliers.experiments:methods", 7),
    "outliers-large": Benchmark("outliers.experiments:large", 7),
    "bin-speed": Benchmark("binning.experiments:speed"),
    "bin-pseudo-exons": Benchmark("binning.experiments:pseudo_exons"),
    "bin-isoforms": Benchmark("binning.experiments:isoforms"),
    "bins": Benchmark("binning.experiments:bins"),
    "bin-large": Benchmark("binning.experiments:large"),
    "report": Benchmark("reports.scale:large_report"),
    "novel-lineages": Benchmark("reports.novel:novel_lineages"),
    "run-sepp": Benchmark("dropins.speed:beside_sepp", 1),
    "examples": Benchmark("dropins.examples:agreement"),
    "survey": Benchmark("survey:run"),
}
