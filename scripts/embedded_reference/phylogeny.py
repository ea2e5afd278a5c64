"""Infer the tree and its model with FastTree, and root it between the two domains."""

import re
from dataclasses import dataclass

from dendropy import Node, Tree
from records import format_fasta
from workspace import Workspace

# At 20,000 rows the default search takes far longer, so the likelihood moves stop at two rounds.
FASTTREE = "FastTree -nt -gtr -gamma -nosupport -fastest -mlnni 2 -quiet -log fit.log rows.fasta"


@dataclass(frozen=True, slots=True)
class Phylogeny:
    newick: str
    leaves: list[str]  # In the order of the Newick text.
    model: str  # As RAxML-NG writes it.


def infer(alignment: dict[str, str], archaea: set[str], work: Workspace) -> Phylogeny:
    inputs = {"rows.fasta": format_fasta(alignment)}
    tree = Tree.get(data=work.run(FASTTREE, inputs), schema="newick", preserve_underscores=True)
    _root(tree, archaea)
    tree.resolve_polytomies()  # FastTree joins identical rows in one node.
    tree.ladderize()
    newick = tree.as_string(
        "newick",
        suppress_rooting=True,
        unquoted_underscores=True,
        real_value_format_specifier=".6f",
    )
    leaves = [leaf.taxon.label for leaf in tree.leaf_node_iter()]
    return Phylogeny(newick, leaves, _model(work.run(FASTTREE, inputs, "fit.log")))


def _root(tree: Tree, outgroup: set[str]) -> None:
    """Root at the middle of the edge that parts the outgroup from the rest."""
    total = len(tree.taxon_namespace)
    below: dict[Node, tuple[int, ...]] = {}  # Leaves inside and outside the outgroup.
    for node in tree.postorder_node_iter():
        if node.is_leaf():
            below[node] = (1, 0) if node.taxon.label in outgroup else (0, 1)
        else:
            children = [below[child] for child in node.child_nodes()]
            below[node] = tuple(map(sum, zip(*children, strict=True)))
        if below[node] in ((len(outgroup), 0), (0, total - len(outgroup))):
            half = node.edge.length / 2
            tree.reroot_at_edge(node.edge, length1=half, length2=half)
            return
    raise SystemExit("no edge of the tree parts Archaea from Bacteria")


def _model(log: str) -> str:
    """Read the fitted model. FastTree has already put the tree on the gamma model's scale."""
    rates = "/".join(re.findall(r"^GTRRates\s(.*)", log, re.MULTILINE)[-1].split())
    frequencies = "/".join(re.findall(r"^GTRFreq\s(.*)", log, re.MULTILINE)[-1].split())
    alpha = re.findall(r"^Gamma20LogLk.*Alpha\s+(\S+)", log, re.MULTILINE)[-1]
    return f"GTR{{{rates}}}+FU{{{frequencies}}}+G4m{{{alpha}}}"
