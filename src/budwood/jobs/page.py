"""The report as one page of HTML, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import Any, NamedTuple

from budwood.jobs.results import UNCLASSIFIED, abundance_note, number


class Taxon(NamedTuple):
    name: str
    lineage: str


Composition = dict[str, dict[str, dict[Taxon | None, float]]]  # Reads by rank, sample and taxon.

# Paul Tol's "muted" scheme and three of his "light" colours: apart under colour blindness.
_COLOURS = (
    *("#332288", "#88ccee", "#117733", "#ddcc77", "#882255", "#44aa99"),
    *("#cc6677", "#999933", "#aa4499", "#ee8866", "#77aadd", "#ffaabb"),
)
_OTHER = "#999"
_HATCHED = "repeating-linear-gradient(135deg,#eee 0 3px,#ccc 3px 5px)"
_STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#222;background:#fff;max-width:62em;margin:2em auto;
padding:0 1em}
h1{font-size:1.6em;margin-bottom:0}h2{font-size:1.2em;margin-top:2em}
p.note,dt{color:#555}
input{position:absolute;opacity:0}
label{display:inline-block;padding:.25em .8em;margin:0 .2em .8em 0;border:1px solid #bbb;
border-radius:4px;cursor:pointer}
input:checked+label{background:#222;color:#fff;border-color:#222}
input:focus-visible+label{outline:2px solid #37c}
section{display:none}
.bars{display:grid;grid-template-columns:fit-content(16em) 1fr;gap:4px 1em;overflow-wrap:anywhere}
.bar{display:flex;height:1.6em;color:#777}.bar i{box-shadow:inset -1px 0 #fff}
.legend{columns:13em;list-style:none;padding:0;overflow-wrap:anywhere}
.legend i{display:inline-block;width:.9em;height:.9em;margin-right:.4em;vertical-align:-.1em}
.wide{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:.25em .8em;border-bottom:1px solid #ddd;text-align:right}
th:first-child,td:first-child{text-align:left;padding-left:0}
dl{display:grid;grid-template-columns:max-content 1fr;gap:.2em 1em}dd{margin:0;
overflow-wrap:anywhere}summary{cursor:pointer}
i{print-color-adjust:exact}
"""


def format_page(
    record: Mapping[str, Any], samples: Mapping[str, Mapping[str, Any]], composition: Composition
) -> str:
    """Lay out run.json's `record`, each sample's read counts, and the composition."""
    reference = record["reference"]
    title = f"budwood {record['command']}"
    simulated = "These reads are simulated. " * (record["command"] == "demo")
    facts = {
        "Reference": f"{reference['name']}, {reference['tips']:,} tips",
        "Model": reference["model"],
        "Checksum": reference["checksum"],
        "Labels": record["options"]["labels"],
        "Version": record["version"],
    }
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width,initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}",
        *(f"#{rank}:checked~.{rank}{{display:block}}" for rank in composition),
        f"</style></head><body><h1>{escape(title)}</h1>",
        f'<p class="note">{simulated}{escape(abundance_note(reference))}</p>',
        "<h2>Composition</h2>",
        *_composition(samples, composition),
        "<h2>Read accounting</h2>",
        _accounting(samples),
        "<h2>Run</h2><dl>",
        *(f"<dt>{term}</dt><dd>{escape(str(fact))}</dd>" for term, fact in facts.items()),
        "</dl></body></html>\n",
    ]
    return "\n".join(lines)


def _composition(samples: Iterable[str], composition: Composition) -> Iterator[str]:
    ranks = [rank for rank, own in composition.items() if any(map(any, own.values()))]
    if not ranks:
        yield "<p>No read has a label.</p>"
        return
    shown = "genus" if "genus" in ranks else ranks[-1]
    for rank in ranks:
        yield f'<input type="radio" name="rank" id="{rank}"{" checked" * (rank == shown)}>'
        yield f'<label for="{rank}">{rank}</label>'
    for rank in ranks:
        shares = {sample: _shares(composition[rank].get(sample, {})) for sample in samples}
        yield f'<section class="{rank}">{"".join(_rank(shares))}</section>'


def _shares(reads: Mapping[Taxon | None, float]) -> dict[Taxon | None, float]:
    total = sum(reads.values())
    return {taxon: count / total for taxon, count in reads.items() if count}


def _rank(shares: Mapping[str, Mapping[Taxon | None, float]]) -> Iterator[str]:
    """The taxa with the largest mean share have colours; the rest are pooled."""
    summed: dict[Taxon, float] = {}
    for own in shares.values():
        for taxon in filter(None, own):
            summed[taxon] = summed.get(taxon, 0) + own[taxon]
    top = sorted(summed, key=lambda taxon: (-summed[taxon], taxon))[: len(_COLOURS)]
    names = [*(taxon.name for taxon in top), "other", UNCLASSIFIED]
    fills = [*_COLOURS[: len(top)], _OTHER, _HATCHED]
    rows = {
        sample: [
            *(own.get(taxon, 0.0) for taxon in top),
            sum(share for taxon, share in own.items() if taxon and taxon not in top),
            own.get(None, 0.0),
        ]
        for sample, own in shares.items()
    }
    yield '<div class="bars">'
    for sample, row in rows.items():
        segments = "".join(
            f'<i style="width:{share:.3%};background:{fill}" title="{escape(name)}: {share:.1%}">'
            "</i>"
            for name, fill, share in zip(names, fills, row, strict=True)
            if share
        )
        yield f'<span>{escape(sample)}</span><div class="bar">{segments or "no reads placed"}</div>'
    yield '</div><ul class="legend">'
    for name, fill in zip(names, fills, strict=True):
        yield f'<li><i style="background:{fill}"></i>{escape(name)}</li>'
    cells = ([sample, *(f"{share:.1%}" for share in row)] for sample, row in rows.items())
    table = _table(["Sample", *names], cells)
    yield f"</ul><details><summary>As a table</summary>{table}</details>"


def _accounting(samples: Mapping[str, Mapping[str, Any]]) -> str:
    reasons = sorted({reason for counts in samples.values() for reason in counts["left_out"]})
    handling = [k for k in ("merged", "primers_trimmed") if any(c[k] for c in samples.values())]
    header = ["sample", "input", "placed", "share placed", *reasons, *handling]
    rows = (
        [
            sample,
            *(f"{number(counts[key]):,}" for key in ("input", "placed")),
            f"{counts['placed'] / counts['input']:.1%}" if counts["input"] else "",
            *(f"{number(counts['left_out'].get(reason, 0)):,}" for reason in reasons),
            *(f"{counts[key]:,}" for key in handling),
        ]
        for sample, counts in samples.items()
    )
    return _table([name.replace("_", " ").capitalize() for name in header], rows)


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
    body = "".join(
        f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in rows
    )
    return f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>'
