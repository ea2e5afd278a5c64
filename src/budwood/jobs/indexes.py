"""A stored marker's index: in the marker's own folder, or else in the cache."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from budwood.formats.array_store import FILES, DamagedStoreError, load_arrays, save_arrays
from budwood.formats.calibration import read_calibration
from budwood.jobs.cache import is_cached, look_up, remembered
from budwood.jobs.listing import INDEX, Marker, read_listing
from budwood.jobs.parts import read_marker
from budwood.jobs.prepared import Prepared, Recipe, prepare
from budwood.labels.calibration import CALIBRATION_VERSION, TERMS_SHAPE

INDEX_FILES = (*FILES, "key")
log = logging.getLogger(__name__)


def find_index(marker: Marker, key: str) -> Prepared | None:
    found: Prepared | None = look_up(key)
    if found is None and marker.index and _holds(marker.index, key):
        try:
            found = load_arrays(marker.index, remembered)
        except DamagedStoreError as error:
            log.warning("the index is damaged (%s), so it is made again in the cache", error)
    return found


def is_indexed(marker: Marker) -> bool:
    key = Recipe().key(marker.checksum())
    return bool(marker.index and _holds(marker.index, key)) or is_cached(key)


def store_index(folder: Path, threads: int) -> None:
    """Index a marker that is being built, from its files as any run would."""
    listing, recipe = read_listing(folder), Recipe()
    (marker,) = listing.markers
    terms = stored_terms(marker)
    prepared = prepare(*read_marker(listing, marker), recipe, threads, terms, log.debug)
    save_arrays(folder / INDEX, prepared)
    (folder / INDEX / "key").write_text(recipe.key(marker.checksum()))


def stored_terms(marker: Marker) -> NDArray[np.float32] | None:
    path = marker.files.get("calibration")
    return read_calibration(path, CALIBRATION_VERSION, TERMS_SHAPE) if path else None


def _holds(index: Path, key: str) -> bool:
    return (index / "key").is_file() and (index / "key").read_bytes() == key.encode()
