"""Take the user's model for an alignment, and write a fitted one for other programs."""

import logging
from dataclasses import replace

from budwood.core.alphabet import DNA, Alphabet
from budwood.formats.files import FilePath
from budwood.jobs.tree.inputs import Alignment
from budwood.likelihood.fit import starting_model
from budwood.likelihood.model import Model
from budwood.likelihood.partitions import format_best_model
from budwood.likelihood.spec import ModelSpec, resolve_model

# The published matrices that EPA-ng knows by name, and with the same values.
_WIDELY_KNOWN = (
    "LG WAG JTT JTT-DCMut Dayhoff DCMut BLOSUM62 VT cpREV rtREV mtREV mtMAM mtArt mtZOA "
    "HIVb HIVw FLU"
)
log = logging.getLogger(__name__)


def read_model(model: FilePath) -> ModelSpec:
    spec = resolve_model(model)
    for note in spec.notes:
        log.info("%s", note)
    return spec


def check_model(model: FilePath, alphabet: Alphabet) -> ModelSpec:
    """Refuse a model of the other alphabet, before there is an alignment."""
    spec = read_model(model)
    starting_model(alphabet.encode(alphabet.letters[None]), alphabet, spec)
    return spec


def model_for(data: Alignment, model: FilePath | None) -> ModelSpec:
    """Refuse a model of the other alphabet; with none given, take GTR+G or LG+G."""
    spec = None if model is None else read_model(model)
    return ModelSpec(*starting_model(data.codes, data.alphabet, spec))


def format_model_file(model: Model, width: int) -> str:
    """Write RAxML-NG's bestModel, with the rates spelt out if EPA-ng lacks the matrix."""
    if model.alphabet is not DNA and model.name not in (*_WIDELY_KNOWN.split(), "PROTGTR"):
        exchange, frequencies = model.matrix.exchange.tolist(), model.frequencies.tolist()
        model = replace(
            model, name="PROTGTR", exchange=tuple(exchange), composition=tuple(frequencies)
        )
    return format_best_model(model, width)
