"""The gist of a profile in plain HTML, for mail previews and other viewers that run no script."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from budwood.jobs.report.composition import Composition
from budwood.jobs.results import Counts

_RANKS = ("p__", "g__")
_SHOWN = 5


def format_summary(
    record: Mapping[str, Any], samples: Mapping[str, Any], found: Composition, note: str
) -> str:
    last = [lineage.rpartition("; ")[2] for lineage in found.lineages]
    parts = ["<p>These reads are simulated.</p>"] * (record["command"] == "demo")
    parts += [f"<p>{escape(note)}</p>"] * bool(note)
    for (name, about), rows in zip(samples.items(), found.samples, strict=True):
        counts = Counts(about["input"], about["placed"], about["left_out"])
        lines = [str(counts), *(_commonest(rank, last, rows) for rank in _RANKS)]
        parts.append(
            f"<h2>{escape(name)}</h2><p>{'<br>'.join(map(escape, filter(None, lines)))}</p>"
        )
    return "".join(parts)


def _commonest(rank: str, names: Sequence[str], rows: Sequence[tuple[int, float, float]]) -> str:
    own = sorted((-share, names[taxon]) for taxon, _, share in rows if names[taxon][:3] == rank)
    return ", ".join(f"{name[3:]}: {-share:.1%}" for share, name in own[:_SHOWN])
