"""BIOM: versions 1 (JSON) and 2 (HDF5) are read, and version 1 is written."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from budwood import __version__
from budwood.core.errors import InputError
from budwood.core.taxonomy import NO_TAXON, RANKS, Taxonomy
from budwood.formats.files import decode

_HDF5 = b"\x89HDF"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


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
                table = Table.from_hdf5(file)
        else:
            table = Table.from_json(json.loads(decode(data)))
    except Exception as error:  # The library has no one class for a malformed file.
        raise InputError(f"not a valid BIOM table ({type(error).__name__}: {error})") from error
    rows, columns = ([str(name) for name in table.ids(axis)] for axis in ("observation", "sample"))
    return rows, columns, csr_array(table.matrix_data, dtype=np.float64)


def format_biom(
    taxonomy: Taxonomy,
    counts: NDArray[Any],
    samples: Sequence[str],
    metadata: Sequence[Mapping[str, str]] | None = None,
) -> str:
    """Write a row for each taxon at which labels end, so each placed read is counted once."""
    taxa = np.flatnonzero(counts[:-1].any(axis=1)).tolist()
    if counts[NO_TAXON].any() or not taxa:  # A table without rows is not valid.
        taxa.append(NO_TAXON)
    whole = not (counts % 1).any()
    table = counts[taxa].astype(np.int64 if whole else np.float64)
    rows, columns = np.nonzero(table if table.any() else table == 0)  # biom cannot load no data.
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
        "shape": table.shape,
        "rows": [_row(taxonomy, taxon) for taxon in taxa],
        "columns": [
            {"id": name, "metadata": {key: own.get(key, "") for key in keys} or None}
            for name, own in zip(samples, metadata, strict=True)
        ],
        "data": list(
            zip(rows.tolist(), columns.tolist(), table[rows, columns].tolist(), strict=True)
        ),
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _row(taxonomy: Taxonomy, taxon: int) -> dict[str, Any]:
    names = [taxonomy.names[above] for above in taxonomy.path(taxon)] + [""] * len(RANKS)
    ranks = [f"{rank[0]}__{name}" for rank, name in zip(RANKS, names, strict=False)]
    if taxon == NO_TAXON:
        ranks[0] = taxonomy.lineages[NO_TAXON]
    return {"id": taxonomy.lineages[taxon], "metadata": {"taxonomy": ranks}}
