"""The parts of a reference."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from budwood.core.alphabet import Alphabet
from budwood.core.taxonomy import Taxonomy
from budwood.core.tree import Tree
from budwood.likelihood.partitions import AnyModel


@dataclass(frozen=True, eq=False)
class Reference:
    """An alignment of one marker, its tree with branch lengths, their model, and lineages."""

    alignment: NDArray[np.uint8]  # Codes; the rows follow `tree.tips`.
    tree: Tree
    model: AnyModel
    taxonomy: Taxonomy | None = None  # Its tips follow `tree.tips`.

    @property
    def alphabet(self) -> Alphabet:
        return self.model.alphabet
