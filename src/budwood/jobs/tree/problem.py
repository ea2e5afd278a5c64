"""What `infer` is to work on, once every file is read and the memory is known to suffice."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from budwood.core.errors import InputError, some
from budwood.core.tree import Tree
from budwood.formats.distance_matrix import DistanceMatrix
from budwood.inference import footprints
from budwood.inference.footprints import Footprint
from budwood.inference.steps import Steps
from budwood.jobs.tree.budget import fit_threads, held_by, search_stages, shape_of
from budwood.jobs.tree.distances import footprints_for, spec_for
from budwood.jobs.tree.inputs import Alignment, absent, load_tree
from budwood.jobs.tree.models import model_for
from budwood.jobs.tree.request import BY_DISTANCE, Request
from budwood.likelihood.spec import ModelSpec

Given = TypeVar("Given", bound=Alignment | DistanceMatrix)

_REPLICATE_BYTES = 200  # For each tip of a tree that is kept.
_ADVICE = {
    **dict.fromkeys(BY_DISTANCE, "use maximum likelihood or parsimony, which need no matrix"),
    "mcmc": "use maximum likelihood",
}


@dataclass(frozen=True)
class Problem(Generic[Given]):
    data: Given
    request: Request
    spec: ModelSpec | None
    constraint: Tree | None
    threads: int
    steps: Steps


def pose(data: Given, request: Request, threads: int, budget: int, steps: Steps) -> Problem[Given]:
    constraint = None
    if isinstance(data, Alignment) and request.method not in BY_DISTANCE:
        spec = None if request.model is None else model_for(data, request.model)
        constraint = _constraint(data, request)
        stages = _footprints(data, request, spec, threads, budget)
    else:
        spec = spec_for(data, request.distance, request.model)
        stages = footprints_for(data, spec, request.method)
    tips, held = len(data.names), held_by(data)
    if request.replicates or request.thorough:  # Then each thread has a search of its own.
        kept = _REPLICATE_BYTES * request.replicates * tips
        stages.append(Footprint(kept, footprints.on_one_thread(stages) + held / 2))
    purpose = f"--method {request.method} on {tips:,} sequences"
    advice = _ADVICE.get(request.method, "")
    threads = fit_threads(stages, held, budget, threads, purpose, advice)
    # Rooting comes after the last step, and more replicates begin with the same ones.
    options = replace(request, model=None, constraint=None, outgroup=(), root=None, bootstrap=None)
    if isinstance(data, Alignment):
        steps = steps.about(
            data.names, data.codes, data.alphabet.name, options, repr(spec), constraint
        )
    return Problem(data, request, spec, constraint, threads, steps)


def _footprints(
    data: Alignment, request: Request, spec: ModelSpec | None, threads: int, budget: int
) -> list[Footprint]:
    given = data.codes, data.alphabet, spec
    if request.method == "mcmc":
        return footprints.of_sampling(shape_of(*given))
    if request.method == "parsimony":
        return footprints.of_parsimony(shape_of(*given))
    if request.exhaustive:  # It leaves out no rate.
        return footprints.of_search(shape_of(*given), request.has_local_supports)
    room = budget - held_by(data)
    return search_stages(
        *given, room, threads, supports=request.has_local_supports, thorough=request.thorough
    )


def _constraint(data: Alignment, request: Request) -> Tree | None:
    if request.constraint is None:
        return None
    name, tree = load_tree(request.constraint, "--constraint")
    if unknown := absent(tree.tip_names, data.names):
        raise InputError(f"{name}: the constraint's tips {some(unknown)} are not in {data.source}")
    return tree
