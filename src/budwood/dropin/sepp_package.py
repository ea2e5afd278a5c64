"""`run-sepp.sh`, which QIIME 2 calls: SEPP, and then the tree with the fragments inserted."""

import logging
from argparse import SUPPRESS
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from budwood.core.errors import some
from budwood.dropin.flags import Flags
from budwood.dropin.sepp import ENDINGS, Placed, placing, sepp_flags
from budwood.dropin.sepp_flags import prefix, read_flags
from budwood.dropin.transcript import transcribing
from budwood.formats.files import FilePath
from budwood.formats.newick import format_newick
from budwood.formats.phyloxml import format_phyloxml
from budwood.jobs.insertion import insertion_tree
from budwood.jobs.outputs import check_files, write_files
from budwood.jobs.progress import Watcher

_TREES = [f"placement.tog.{it}" for it in ("tre", "xml", "relabelled.tre", "relabelled.xml")]
log = logging.getLogger(__name__)


def run(words: Sequence[str], progress: Watcher | None) -> None:
    """Like the original, write to the current folder and replace the files of the same name."""
    with transcribing() as transcript:
        options = read_flags(_flags(), words)
        options.fragment, options.output, options.outdir = options.fragments, options.name, Path()
        wants_trees = options.noTreeComputation is None
        endings = [*ENDINGS, *_TREES * wants_trees]
        paths: list[FilePath] = [f"./{options.name}_{ending}" for ending in endings]
        paths += [f"sepp-{options.name}-{stream}.log" for stream in ("out", "err")]
        check_files(*paths, force=True)
        with placing(options, progress) as placed:
            trees = _trees(placed) if wants_trees else []
            contents = [*placed.files(), *trees, transcript.messages, transcript.warnings]
            write_files(dict(zip(paths, contents, strict=True)))
    earlier = (f"{options.name}_{ending}" for ending in _TREES if not wants_trees)
    if stale := [name for name in earlier if Path(name).exists()]:
        log.warning("these trees are from an earlier run: %s", some(stale))
    log.info("Output files are at %s_placement.*", options.name)


def _flags() -> Flags:
    flags = sepp_flags("run-sepp.sh", conflict_handler="resolve")
    add = flags.add_argument
    add("fragments", type=Path, help="the sequences to place")
    add("name", type=prefix, help="the prefix of the output files")
    add("--referenceAlignment", dest="alignment", type=Path, help=SUPPRESS)
    add("--referencePhylogeny", dest="tree", type=Path, help=SUPPRESS)
    add("--referenceInfofile", dest="raxml", type=Path, help=SUPPRESS)
    add("-n", "--noTreeComputation", metavar="1", help="write no trees")
    flags.idle("every message is shown anyway", "-b", "--debugInformation", metavar="1")
    flags.idle("the files go to the current folder", "-d", "--outdir")
    flags.refuse("the fragments are the first argument", "-f", "--fragment")
    flags.refuse("the prefix is the second argument", "-o", "--output")
    return flags


def _trees(placed: Placed) -> list[Iterable[str]]:
    """QIIME 2 reads the Newick with scikit-bio, and would lose `ASV_1` without its quotes."""
    tree = insertion_tree(placed.jplace)
    relabelled = replace(tree, labels=[placed.meanings.get(it, it) for it in tree.labels])
    return [
        [format_newick(tree), "\n"],
        format_phyloxml(tree),
        [format_newick(relabelled, strict=True), "\n"],
        format_phyloxml(relabelled),
    ]
