"""Register the actions with QIIME 2."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from q2_types.feature_data import FeatureData, Sequence, Taxonomy
from q2_types.feature_table import FeatureTable, Frequency
from q2_types.tree import Phylogeny, Rooted
from qiime2.plugin import Float, Plugin, Range, Threads

from budwood import __version__
from budwood.dropin.qiime import actions
from budwood.dropin.qiime.types import Placements, SeppReferenceDatabase, register_missing_types

_Described = Mapping[str, tuple[Any, str]]  # By name: a type, and its description.
_INPUTS = {
    "representative_sequences": (FeatureData[Sequence], "The sequences, on either strand."),
    "table": (FeatureTable[Frequency], "Their counts in each sample."),
    "reference_database": (
        SeppReferenceDatabase,
        "The reference alignment, tree and model. By default, budwood's own 16S reference.",
    ),
    "reference_taxonomy": (FeatureData[Taxonomy], "A lineage for each tip of the reference."),
}
_PARAMETERS = {
    "confidence": (
        Float % Range(0, 1, inclusive_end=True),
        "Name a rank at this confidence. The default rule also guards against novel taxa.",
    ),
    "threads": (Threads, "0 is one for each core. Results do not depend on it."),
}
_PLACED = {
    "tree": (Phylogeny[Rooted], "The reference tree, with each placed sequence as a tip."),
    "placements": (Placements, "The likely placements of each sequence, in jplace version 3."),
}
_TABLES = {
    "filtered_table": (FeatureTable[Frequency], "The features that are tips of the tree."),
    "removed_table": (FeatureTable[Frequency], "The features that were not placed."),
}
_LABELS = {"classification": (FeatureData[Taxonomy], "A lineage for every sequence.")}

plugin = Plugin(
    name="budwood",
    version=__version__,
    website="",
    package="budwood",
    short_description="Phylogenetic placement and taxonomic labels.",
    description="Insert sequences into a reference tree by maximum likelihood, and classify them.",
    user_support_text="See docs/migrating.md in budwood's source.",
)
register_missing_types(plugin)


def _register(action: Callable[..., Any], outputs: _Described, name: str, about: str) -> None:
    taken = signature(action).parameters
    inputs, parameters = (
        {key: known[key] for key in taken if key in known} for known in (_INPUTS, _PARAMETERS)
    )
    plugin.methods.register_function(
        function=action,
        inputs=_part(inputs, 0),
        parameters=_part(parameters, 0),
        outputs=list(_part(outputs, 0).items()),
        input_descriptions=_part(inputs, 1),
        parameter_descriptions=_part(parameters, 1),
        output_descriptions=_part(outputs, 1),
        name=name,
        description=about,
    )


def _part(described: _Described, at: int) -> dict[str, Any]:
    return {name: pair[at] for name, pair in described.items()}


_register(
    *(actions.place, _PLACED, "Insert sequences into a reference tree."),
    "Align each sequence to the reference, and search the whole tree for its place.",
)
_register(
    *(actions.insert, _PLACED | _TABLES, "Insert sequences into a tree, and filter their table."),
    "As `place`; the filtered table and the tree then suit UniFrac and Faith's PD.",
)
_register(
    *(actions.classify, _LABELS, "Classify sequences by their place in a reference tree."),
    "Label each sequence down to the last rank with enough calibrated confidence.",
)
