"""A reference's markers as one whole: their joint taxonomy, and the prefilters that find them."""

import logging
import mmap
from dataclasses import replace
from functools import cached_property, partial
from hashlib import blake2b
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.alphabet import DNA, GAP, PROTEIN, Alphabet
from budwood.core.mapping import file_of
from budwood.core.taxonomy import Taxonomy
from budwood.formats.names import folder_names
from budwood.jobs.cache import build_once, is_cached, look_up
from budwood.jobs.listing import checksum_of
from budwood.jobs.references import LoadedReference, Markers
from budwood.reference.mixture import Catalogue, catalogue_taxa, with_twins
from budwood.reference.prefilter import PREFILTER_VERSION, Prefilter, build_prefilter

_WORTH_KEEPING = 1_000_000  # Cells of alignment; a prefilter for fewer is made in no time.
log = logging.getLogger(__name__)


class Finder(NamedTuple):
    nucleotide: Prefilter | None
    protein: Prefilter | None
    catalogue: Catalogue | None

    def prefilters(self, queries: Alphabet) -> list[Prefilter]:
        both = (self.nucleotide if queries is DNA else None, self.protein)
        return [each for each in both if each is not None]


class BareError(Exception):
    """A bare panel has neither an index nor rows."""


class Panel:
    """Nothing is computed until it is asked for, so amplicon runs pay for none of this."""

    def __init__(self, reference: Markers) -> None:
        self.about, self.markers = reference
        self.names = [" ".join(marker.about.marker.split()) for marker in self.markers]
        self.is_single = len(self.markers) == 1
        self.is_labelled = all(marker.taxonomy is not None for marker in self.markers)
        self.tips = sum(len(marker.tip_names) for marker in self.markers)
        self.cells = sum(len(marker.tip_names) * marker.width for marker in self.markers)
        self.folders = [""]
        if not self.is_single:
            self.folders = [f"markers/{name}/" for name in folder_names(self.names)]

    def unmap(self) -> None:
        """Take the pages of stored indexes out of this process; they come back if they are used."""
        for marker in self.markers:
            if index := file_of(marker.prepare().newick):
                index.madvise(mmap.MADV_DONTNEED)

    def portable(self, *, rows: bool) -> "Panel":
        """Return a copy that holds what has been computed, and needs no file."""
        copy = Panel(Markers(self.about, [_portable(marker, rows) for marker in self.markers]))
        if "finder" in vars(self):
            copy.finder = self.finder
        return copy

    def bare(self) -> "Panel":
        """Return a small copy with the tips' names; whatever needs more raises `BareError`."""
        gone: dict[str, Any] = {"taxonomy": None, "rows": _refuse, "prepare": _refuse}
        markers = [
            replace(it, tip_names=list(it.tip_names), derived={}, **gone) for it in self.markers
        ]
        return Panel(Markers(self.about, markers))

    @cached_property
    def taxonomy(self) -> Taxonomy | None:
        """With its names in a list, since every sample's profile looks up many."""
        whole = self.markers[0] if self.is_single else self.finder.catalogue
        taxonomy = whole.taxonomy if whole else None
        return taxonomy and replace(taxonomy, names=list(taxonomy.names))

    @cached_property
    def finder(self) -> Finder:
        key, kept = self._finder_key, self.markers[0].derived
        if key not in kept:
            large = self.cells > _WORTH_KEEPING
            kept[key] = (look_up(key) or build_once(key, self._build)) if large else self._build()
        finder: Finder = kept[key]
        return finder

    @property
    def has_finder(self) -> bool:
        """Tell whether it can be had without building it."""
        return self._finder_key in self.markers[0].derived or is_cached(self._finder_key)

    @property
    def _finder_key(self) -> str:
        versions = PREFILTER_VERSION, Catalogue._fields, __version__
        return checksum_of(self.about.checksum, repr(versions))[:32]

    def _build(self) -> Finder:
        log.info("Building the prefilter for shotgun reads")
        lengths: dict[int, NDArray[np.int64]] = {}
        digests: list[list[bytes]] = [[] for _ in self.markers]

        def read(number: int) -> NDArray[np.uint8]:
            marker = self.markers[number]
            codes = marker.alphabet.encode(marker.rows())
            lengths[number] = (codes != GAP).sum(axis=1) * (1 if marker.alphabet is DNA else 3)
            digests[number] = [blake2b(row[row != GAP], digest_size=8).digest() for row in codes]
            return codes

        def prefilter(alphabet: Alphabet) -> Prefilter | None:
            own = {at: each for at, each in enumerate(self.markers) if each.alphabet is alphabet}
            letters = sum(len(each.tip_names) * usual_length(each) for each in own.values())
            readers = {at: partial(read, at) for at in own}
            return build_prefilter(readers, alphabet, letters) if own else None

        finder = Finder(prefilter(DNA), prefilter(PROTEIN), None)
        if not self.is_labelled:
            return finder
        taxonomies = [marker.taxonomy for marker in self.markers if marker.taxonomy is not None]
        bases = [lengths[number] for number in range(len(self.markers))]
        catalogue = with_twins(catalogue_taxa(taxonomies, bases), taxonomies, digests)
        return finder._replace(catalogue=catalogue)

    def summary(self) -> dict[str, Any]:
        """Describe the reference for run.json."""
        each = [marker.summary() for marker in self.markers]
        if self.is_single:
            return each[0]
        return self.about._asdict() | {
            "alphabet": " and ".join(sorted({own["alphabet"] for own in each})),
            "tips": sum(own["tips"] for own in each),
            "columns": sum(own["columns"] for own in each),
            "model": "one for each marker",
            "markers": each,
        }


def _portable(marker: LoadedReference, with_rows: bool) -> LoadedReference:
    prepared = marker.prepare()
    rows = marker.rows() if with_rows else np.empty((0, marker.width), np.uint8)
    return replace(marker, rows=lambda: rows, prepare=lambda: prepared, derived={})


def _refuse() -> NoReturn:
    raise BareError


def usual_length(marker: LoadedReference) -> int:
    ensemble = marker.prepare().index.ensemble
    return marker.width if ensemble is None else int(ensemble.profiles.length[ensemble.root])
