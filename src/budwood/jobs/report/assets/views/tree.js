// The report of `tree infer`.
import { Tree } from "../tree/model.js";
import { plainTree } from "../tree/plain.js";
import { binned, histogram } from "../ui/charts.js";
import { box } from "../ui/dom.js";
import { figure } from "../ui/figure.js";
import { count, decimal } from "../ui/format.js";
import { fileNames, start } from "../ui/shell.js";
import { table } from "../ui/table.js";

const METHODS = {
  ml: "maximum likelihood",
  nj: "neighbour joining",
  upgma: "UPGMA",
  bme: "balanced minimum evolution",
  mcmc: "Bayesian sampling",
};

start(({ run, tree: arrays }) => {
  const [tree, method] = [new Tree(arrays), METHODS[run.method] ?? run.method];
  const supports = tree.labels
    .filter((label, node) => label && !tree.isTip(node))
    .map(Number)
    .filter(Number.isFinite);
  const about = () => [
    ["Tips", count(tree.tips.length)],
    ["Method", method],
    ["Model", run.model],
    ["Log-likelihood", run.log_likelihood?.toFixed(2)],
    ["Parsimony score", run.parsimony],
    ["Total length", tree.measured ? decimal(d3.sum(tree.length)) : null],
    ["Median support", supports.length ? decimal(d3.median(supports)) : null],
  ];

  function drawn() {
    const view = plainTree({ title: "Tree", about });
    view.show(tree);
    return view.element;
  }

  const Branches = (tree.measured || supports.length > 0) && (() => branches(tree, supports));
  return { subtitle: [fileNames(run.inputs), method], tabs: { Tree: drawn, Branches } };
});

function branches(tree, supports) {
  const spread = (title, values, x) =>
    figure({
      title,
      draw: (width) => histogram(binned(values), width, { x, y: "Branches", format: count }),
    });
  const columns = [
    { name: "Tip", value: (tip) => tree.labels[tip] },
    { name: "Branch length", value: (tip) => tree.length[tip], format: decimal },
    { name: "From the root", value: (tip) => tree.depth[tip], format: decimal },
  ];
  const about = "A branch far longer than the rest may be a misaligned or unrelated sequence.";
  const charts = [
    tree.measured && spread("Branch lengths", [...tree.length.slice(0, -1)], "Length"),
    supports.length > 0 && spread("Supports", supports, "Support"),
  ];
  return [
    box(charts.every(Boolean) ? "pair" : "stack", charts),
    tree.measured &&
      table({
        title: "Tips by branch length",
        about,
        columns,
        rows: d3.sort(tree.tips, (tip) => -tree.length[tip]),
      }),
  ];
}
