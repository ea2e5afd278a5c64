"""BIOM: versions 1 (JSON) and 2 (HDF5) are read, and version 1 is written."""

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import repeat
from typing import Any

import numpy as np

from budwood import __version__
from budwood.core.errors import InputError
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.formats.files import decode
from budwood.formats.limits import check_unpacked
from budwood.formats.taxon_counts import TaxonCounts, in_any

_HDF5 = b"\x89HDF"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?(?:(?:```|//).*+)?\s*+\{\s*+"')


def is_biom(data: bytes) -> bool:
    return data.startswith(_HDF5) or bool(_JSON.match(data))


def parse_biom(data: bytes) -> tuple[list[str], list[str], Any]:
    """Return the names of the rows and of the columns, and a sparse matrix."""
    import h5py
    from biom import Table  # Slow to import.
    from scipy.sparse import csr_array

    try:
        if data.startswith(_HDF5):
            with h5py.File(io.BytesIO(data)) as file:
                _check_arrays(file, len(data))
                table = Table.from_hdf5(file)
        else:
            table = Table.from_json(json.loads(decode(data)))
    except InputError:
        raise
    except Exception as error:  # The library has no one class for a malformed file.
        raise InputError(f"not a valid BIOM table ({type(error).__name__}: {error})") from error
    rows, columns = ([str(name) for name in table.ids(axis)] for axis in ("observation", "sample"))
    return rows, columns, csr_array(table.matrix_data, dtype=np.float64)


def _check_arrays(file: Any, packed: int) -> None:
    """The library allocates whatever size an array declares, and follows indices unchecked."""
    from scipy.sparse import csc_array

    sizes: list[int] = []
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_unpacked(sum(sizes), packed)
    parts = tuple(file[f"sample/matrix/{name}"][:] for name in ("data", "indices", "indptr"))
    shape = len(file["observation/ids"]), len(file["sample/ids"])
    csc_array(parts, shape).check_format()


def format_biom(
    taxonomy: Taxonomy,
    counts: Sequence[TaxonCounts],
    samples: Sequence[str],
    metadata: Sequence[Mapping[str, str]] | None = None,
) -> Iterator[str]:
    """Write a row for each taxon at which labels end, so each placed read is counted once."""
    counted = in_any(taxonomy, counts)
    if not counted.any():  # A table without rows is not valid, and biom cannot load no data.
        counts = [TaxonCounts(np.array([len(taxonomy)], np.int32), np.zeros(1))] * len(counts)
        counted[NO_TAXON] = True
    taxa = np.flatnonzero(counted[:-1]).tolist() + [NO_TAXON] * bool(counted[NO_TAXON])
    row_of, whole = np.cumsum(counted) - 1, not any((own.counts % 1).any() for own in counts)
    metadata = metadata or [{} for _ in samples]
    keys = list(dict.fromkeys(key for each in metadata for key in each))
    document = {
        "id": None,
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "Taxon table",
        "generated_by": f"budwood {__version__}",
        "date": f"{date.today()}T00:00:00",  # The day alone, so that a rerun gives the same file.
        "matrix_type": "sparse",
        "matrix_element_type": "int" if whole else "float",
        "shape": (len(taxa), len(samples)),
        "rows": [_row(taxonomy, taxon) for taxon in taxa],
        "columns": [
            {"id": name, "metadata": {key: own.get(key, "") for key in keys} or None}
            for name, own in zip(samples, metadata, strict=True)
        ],
    }
    yield json.dumps(document).removesuffix("}") + ', "data": ['
    separator = ""
    for column, own in enumerate(counts):
        values = own.counts.astype(np.int64 if whole else np.float64).tolist()
        if cells := list(zip(row_of[own.taxa].tolist(), repeat(column), values, strict=False)):
            yield separator + json.dumps(cells, allow_nan=False)[1:-1]
            separator = ", "
    yield "]}\n"


def _row(taxonomy: Taxonomy, taxon: int) -> dict[str, Any]:
    names = [taxonomy.names[above] for above in taxonomy.path(taxon)] + [""] * len(RANKS)
    ranks = [f"{rank[0]}__{name}" for rank, name in zip(RANKS, names, strict=False)]
    if taxon == NO_TAXON:
        ranks[0] = taxonomy.lineages[NO_TAXON]
    return {"id": taxonomy.lineages[taxon], "metadata": {"taxonomy": ranks}}
