"""The options of `align` that decide the alignment and its tree."""

from dataclasses import dataclass, replace

from budwood.core.alphabet import Alphabet
from budwood.core.choices import Aligner, AlphabetName, Decomposition, Merger, TreeMethod
from budwood.core.errors import InputError
from budwood.formats.files import FilePath
from budwood.jobs.align.mafft import mafft_aligner
from budwood.jobs.options import check_choice, check_count
from budwood.jobs.tree.inputs import TreeSource
from budwood.jobs.tree.models import check_model
from budwood.msa.pasta import Settings

_FOR_THE_LOOP = ("decomposition", "subset_size", "merger", "iterations", "time_limit")
_FOR_A_NEW_BACKBONE = (*_FOR_THE_LOOP, "aligner", "min_length", "max_length", "backbone_size")


@dataclass(frozen=True, kw_only=True)
class Request:
    """None stands for the default."""

    alphabet: AlphabetName | None = None
    keep_strands: bool = False
    drop_outliers: bool = False
    min_length: int | None = None
    max_length: int | None = None
    backbone_size: int | None = None
    decomposition: Decomposition | None = None
    subset_size: int | None = None
    aligner: Aligner | None = None
    merger: Merger | None = None
    tree_method: TreeMethod | None = None
    model: FilePath | None = None
    iterations: int | None = None
    time_limit: float | None = None
    start_tree: TreeSource | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--alphabet", self.alphabet, AlphabetName)
        check_choice("--decomposition", self.decomposition, Decomposition)
        check_choice("--aligner", self.aligner, Aligner)
        check_choice("--merger", self.merger, Merger)
        check_choice("--tree-method", self.tree_method, TreeMethod)
        for name in ("min_length", "max_length", "backbone_size"):
            check_count(_option(name), getattr(self, name))
        check_count("--subset-size", self.subset_size, least=2)
        check_count("--iterations", self.iterations, least=0)
        check_count("--seed", self.seed, least=0)
        if self.time_limit is not None and not self.time_limit > 0:
            raise InputError(f"--time-limit must be above 0 seconds, not {self.time_limit!r}")
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise InputError("--min-length is above --max-length")

    def check_for_adding(self) -> None:
        for name in _FOR_A_NEW_BACKBONE:
            if getattr(self, name) is not None:
                raise InputError(f"{_option(name)} does not apply: --add-to gives the backbone")

    def settings(self, alphabet: Alphabet) -> Settings:
        given = {name: getattr(self, name) for name in (*_FOR_THE_LOOP, "tree_method")}
        if self.aligner == "mafft":
            given["aligner"] = mafft_aligner(alphabet)
        if self.model is not None:
            given["model"] = check_model(self.model, alphabet)
        return Settings(**{name: value for name, value in given.items() if value is not None})

    def identity(self, settings: Settings) -> tuple["Request", str]:
        """Return what checkpoints depend on, but for the start tree: no path, only contents."""
        return replace(self, model=None, start_tree=None), repr(settings.model)


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
