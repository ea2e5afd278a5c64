// The report of `build`.
import { Tree } from "../tree/model.js";
import { plainTree } from "../tree/plain.js";
import { bars, stackedShares } from "../ui/charts.js";
import { BLUE, ORANGE, PALE } from "../ui/colours.js";
import { box, captioned, card, list, menu, notice, tiles } from "../ui/dom.js";
import { figure } from "../ui/figure.js";
import { count, percent, plural, words } from "../ui/format.js";
import { PLURALS, RANKS, nameAt } from "../ui/lineages.js";
import { start } from "../ui/shell.js";
import { numeric, records, table } from "../ui/table.js";

const CHECKS = {
  mislabelled: "The label disagrees with the place in the tree",
  unrelated: "Not homologous to the majority",
  reversed: "Given on the other strand",
  duplicate: "The same as another sequence",
  empty: "No residues",
};

start((data) => {
  const { markers, reference } = data.run;
  const checks = records(data.checks);
  return {
    subtitle: [
      reference.name,
      reference.description,
      markers.length > 1 ? plural(markers.length, "marker") : markers[0].alphabet,
    ],
    tabs: {
      Overview: () => overview(data),
      Checks: checks.length > 0 && (() => findings(checks, markers)),
      Tree: data.trees.length > 0 && (() => trees(data)),
    },
  };
});

function overview({ run: { markers }, accuracy }) {
  const rows = records(accuracy).filter((row) => +row.known_reads || +row.novel_reads);
  const found = (check) => d3.sum(markers, (marker) => marker.findings[check]);
  const most = (rank) => d3.max(markers, (marker) => marker.taxa[RANKS[rank]]);
  const figures = tiles(
    [
      count(d3.sum(markers, (marker) => marker.tips)),
      markers.length > 1 ? `tips in ${markers.length} trees` : "tips",
    ],
    ...[4, 5, 6].map(
      (rank) =>
        most(rank) && [
          count(most(rank)),
          `${PLURALS[rank]}${markers.length > 1 ? ", in the richest marker" : ""}`,
        ],
    ),
  );
  const checked = card(
    { title: "Checks" },
    list(
      Object.entries(CHECKS).map(([check, meaning]) => [
        captioned(words(check), meaning),
        count(found(check)),
      ]),
    ),
  );
  const columns = [
    { name: "Marker", value: (marker) => marker.name },
    { name: "Tips", value: (marker) => marker.tips, format: count },
    { name: "Columns", value: (marker) => marker.columns, format: count },
    {
      name: "Model",
      value: (marker) => marker.model,
      show: (marker) => marker.model.replace(/\{[^}]*\}/g, ""),
    },
    { name: "Tree", value: (marker) => marker.tree_method },
  ];
  const expected = rows.length
    ? expectations(rows)
    : notice("Without a taxonomy, this reference places reads but does not label them.");
  return [
    figures,
    expected,
    box("pair", checked, table({ title: "Markers", columns, rows: markers, page: 8 })),
  ];
}

function expectations(rows) {
  const state = { marker: rows[0].marker, length: rows[0].length };
  const choices = (key, text) =>
    [...new Set(rows.map((row) => row[key]))].map((value) => [value, text(value)]);
  const chosen = (reads) =>
    rows.filter((row) => row.marker === state.marker && row.length === state.length && +row[reads]);
  const changed = () => cards.forEach((each) => each.redraw());
  const part = (label, colour) => ({
    label,
    colour,
    shares: chosen("known_reads").map((row) => numeric(row[label])),
  });
  const cards = [
    figure({
      title: "Labels to expect for known taxa",
      about: "Reads simulated from tips that were left out of the reference in turn.",
      draw: (width) =>
        stackedShares(
          chosen("known_reads").map((row) => words(row.rank)),
          [part("right", BLUE), part("wrong", ORANGE), part("unlabelled", PALE)],
          width,
          { axis: "Share of reads", step: 27, text: (_, share) => percent(share) },
        ),
    }),
    figure({
      title: "Wrong labels to expect for novel taxa",
      about:
        "Reads of a taxon that the reference lacks should get no name at its rank. These shares get one.",
      draw: (width) =>
        bars(
          chosen("novel_reads").map((row) => ({
            label: words(row.rank),
            value: +row.novel_wrong,
            colour: ORANGE,
            tip: `${percent(+row.novel_wrong)} of ${plural(+row.novel_reads, "read")}`,
          })),
          width,
          { step: 27 },
        ),
    }),
  ];
  const menus = [
    menu("Marker", choices("marker", String), state, "marker", changed),
    menu(
      "Accuracy for",
      choices("length", (length) => `${length} reads`),
      state,
      "length",
      changed,
    ),
  ];
  return [menus.some(Boolean) && box("controls", menus), box("pair", cards)];
}

function findings(rows, markers) {
  const lineage = (name, key) => ({
    name,
    value: (row) => row[key],
    show: (row) => row[key] && nameAt(row[key], RANKS.indexOf(row.rank)),
  });
  const columns = [
    { name: "Sequence", value: (row) => row.id },
    markers.length > 1 && { name: "Marker", value: (row) => row.marker },
    ...["check", "action", "rank"].map((key) => ({ name: words(key), value: (row) => row[key] })),
    lineage("Given", "lineage"),
    lineage("Suggested", "suggested"),
    { name: "Detail", value: (row) => row.detail },
  ];
  return table({
    title: "Sequences to look at",
    about: "All are in checks.tsv.",
    columns,
    rows,
    page: 20,
  });
}

function trees({ run, trees: drawn }) {
  const state = { chosen: drawn[0] };
  const show = () => view.show(new Tree(state.chosen[1]));
  const about = () => {
    const { tips, tree_method, model } = run.markers.find(
      (marker) => marker.name === state.chosen[0],
    );
    return [
      ["Tips", count(tips)],
      ["Tree", tree_method],
      ["Model", model],
    ];
  };
  const view = plainTree({
    title: "Reference tree",
    about,
    controls: [
      menu(
        "Marker",
        drawn.map((each) => [each, each[0]]),
        state,
        "chosen",
        show,
      ),
    ],
  });
  show();
  return [
    drawn.length < run.markers.length &&
      notice(
        `${drawn.length} of the ${run.markers.length} trees are drawn, to keep this page small.`,
      ),
    view.element,
  ];
}
