"""The gist of a profile in plain HTML, for mail previews and other viewers that run no script."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from budwood.jobs.report.composition import Composition, Taxa
from budwood.jobs.results import Counts

_RANKS = ("p__", "g__")
_SHOWN = 5


def format_summary(
    record: Mapping[str, Any], samples: Mapping[str, Any], found: Composition, note: str
) -> str:
    last = [lineage.rpartition("; ")[2] for lineage in found.lineages]
    ranks = [np.array([name.startswith(rank) for name in last], np.bool_) for rank in _RANKS]
    parts = ["<p>These reads are simulated.</p>"] * (record["command"] == "demo")
    parts += [f"<p>{escape(note)}</p>"] * bool(note)
    for (name, about), rows in zip(samples.items(), found.samples, strict=True):
        counts = Counts(about["input"], about["placed"], about["left_out"])
        lines = [str(counts), *(_commonest(rank, last, rows) for rank in ranks)]
        parts.append(
            f"<h2>{escape(name)}</h2><p>{'<br>'.join(map(escape, filter(None, lines)))}</p>"
        )
    return "".join(parts)


def _commonest(in_rank: np.ndarray, names: Sequence[str], taxa: Taxa) -> str:
    rows = in_rank[taxa.lineage]
    pairs = zip(taxa.lineage[rows].tolist(), taxa.share[rows].tolist(), strict=True)
    own = sorted((-share, names[taxon]) for taxon, share in pairs)
    return ", ".join(f"{name[3:]}: {-share:.1%}" for share, name in own[:_SHOWN])
