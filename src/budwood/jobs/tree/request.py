"""The options of `infer`, and which methods they apply to."""

from dataclasses import dataclass

from budwood.core.choices import Distance, Method, Rooting, Support
from budwood.core.errors import InputError
from budwood.formats.files import FilePath
from budwood.jobs.options import check_choice, check_count
from budwood.jobs.tree.distances import check_distance
from budwood.jobs.tree.inputs import TreeSource
from budwood.jobs.tree.root import Outgroup

BY_DISTANCE = ("nj", "upgma", "bme")
_REPLICATES = 100
_UNROOTED = ("ml", "nj", "bme", "parsimony", "mcmc")
_RESAMPLED = ("ml", *BY_DISTANCE, "parsimony")
_APPLIES_TO = {
    "model": ("ml", *BY_DISTANCE, "mcmc"),
    "distance": BY_DISTANCE,
    "thorough": ("ml",),
    "exhaustive": ("ml", "parsimony"),
    "constraint": ("ml",),
    "generations": ("mcmc",),
    "support": _RESAMPLED,
    "bootstrap": _RESAMPLED,
    "outgroup": _UNROOTED,
    "root": _UNROOTED,
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """Made only if every option given applies."""

    method: Method
    model: FilePath | None
    distance: Distance | None
    thorough: bool
    exhaustive: bool
    constraint: TreeSource | None
    generations: int | None
    support: Support | None
    bootstrap: int | None
    outgroup: Outgroup
    root: Rooting | None
    seed: int

    def __post_init__(self) -> None:
        check_choice("--method", self.method, Method)
        check_choice("--support", self.support, Support)
        check_choice("--root", self.root, Rooting)
        check_count("--generations", self.generations)
        check_count("--bootstrap", self.bootstrap)
        check_count("--seed", self.seed, least=0)
        for option, methods in _APPLIES_TO.items():
            if getattr(self, option) not in (None, False, (), []) and self.method not in methods:
                raise InputError(
                    f"--{option} does not apply to --method {self.method}, "
                    f"only to {', '.join(methods)}"
                )
        check_distance(self.distance, self.model)
        if self.support == "local" and self.method != "ml":
            raise InputError("--support local needs --method ml; try --support classic or transfer")
        if self.bootstrap and self.support in ("local", "none"):
            raise InputError(f"--bootstrap gives classic or transfer supports, not {self.support}")
        if self.outgroup and self.root:
            raise InputError("give either --outgroup or --root, not both")
        if self.thorough and self.exhaustive:
            raise InputError("give either --thorough or --exhaustive, not both")

    @property
    def replicates(self) -> int:
        return self.bootstrap or (_REPLICATES if self.support in ("classic", "transfer") else 0)

    @property
    def has_local_supports(self) -> bool:
        return self.support in (None, "local") and not self.replicates

    @property
    def fits_model(self) -> bool:
        return self.method in ("ml", "mcmc") or self.model is not None or self.distance == "ml"

    @property
    def gives_trees(self) -> bool:
        return self.method in ("parsimony", "mcmc") or self.replicates > 0
