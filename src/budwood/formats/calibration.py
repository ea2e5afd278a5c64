"""A reference's calibration: the terms of its regressions, as JSON."""

import json

import numpy as np
from numpy.typing import NDArray

from budwood.core.errors import InputError
from budwood.formats.files import FilePath, read_text


def format_calibration(version: int, terms: NDArray[np.float32]) -> str:
    """Nine digits bring every float32 back exactly."""
    values = [float(f"{term:.9g}") for term in terms.ravel().tolist()]
    return json.dumps({"version": version, "shape": terms.shape, "terms": values}) + "\n"


def read_calibration(
    path: FilePath, version: int, shape: tuple[int, ...]
) -> NDArray[np.float32] | None:
    """Return None for a calibration of another version, whose terms mean something else."""
    text = read_text(path)
    try:
        document = json.loads(text)
        if document["version"] != version:
            return None
        return np.array(document["terms"], np.float32).reshape(shape)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: the calibration is damaged ({error})") from error
