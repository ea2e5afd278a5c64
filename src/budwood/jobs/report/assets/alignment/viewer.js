// An alignment beside its tree: a picture from afar, letters from close by.
import { Tree, layOut } from "../tree/model.js";
import { LEGIBLE, branches, depthsInView } from "../tree/scene.js";
import { SOFT } from "../ui/colours.js";
import { replace, searchBox, svg } from "../ui/dom.js";
import { canvas, figure, legend } from "../ui/figure.js";
import { count, labelRoom, shorten } from "../ui/format.js";
import { Axis, everyFrame, movable, zoomButtons } from "../ui/panning.js";
import { showTip } from "../ui/tooltip.js";

// Paul Tol's light scheme, on which dark letters can be read.
const CLASSES = {
  nucleotide: [
    ["A", "A", "#44bb99"],
    ["C", "C", "#77aadd"],
    ["G", "G", "#eedd88"],
    ["T or U", "TU", "#ee8866"],
  ],
  protein: [
    ["hydrophobic", "AVILMC", "#77aadd"],
    ["aromatic", "FWY", "#99ddff"],
    ["positive", "KRH", "#ee8866"],
    ["negative", "DE", "#ffaabb"],
    ["polar", "STNQ", "#44bb99"],
    ["G or P", "GP", "#eedd88"],
  ],
};
const [OTHER, HEAD, CELL, ROW] = ["#bbbbbb", 24, 12, 16];

/** One pixel for each cell. */
function picture(rows, classes) {
  const palette = new Uint32Array(256);
  const paint = (letter, { r, g, b }) =>
    new Uint8Array(palette.buffer).set([r, g, b, 255], 4 * letter);
  palette.forEach((_, letter) => paint(letter, d3.rgb(letter === 45 ? "#fff" : OTHER)));
  for (const [, letters, colour] of classes)
    for (const letter of letters) paint(letter.charCodeAt(), d3.rgb(colour));
  const image = new ImageData(rows[0].length, rows.length);
  const pixels = new Uint32Array(image.data.buffer);
  rows.forEach((row, at) => {
    for (let column = 0; column < row.length; column++)
      pixels[at * row.length + column] = palette[row.charCodeAt(column)];
  });
  const sheet = Object.assign(document.createElement("canvas"), {
    width: image.width,
    height: image.height,
  });
  sheet.getContext("2d").putImageData(image, 0, 0);
  return svg("image", { href: sheet.toDataURL(), width: image.width, height: image.height });
}

export function alignmentViewer({ names, rows, columns, beside, run }, about) {
  const classes = CLASSES[run.alphabet];
  const layout = beside && layOut(new Tree(beside));
  const cells = svg("svg", { y: HEAD, preserveAspectRatio: "none" }, picture(rows, classes));
  const [across, down] = [new Axis(columns.length, 600, CELL), new Axis(rows.length, 400, ROW)];
  const front = svg("g");
  const repaint = everyFrame(paint);
  let treeRoom, left;

  function paint() {
    const box = [across.first, down.first, across.size / across.scale, down.size / down.scale];
    d3.select(cells)
      .attr("viewBox", box.join(" "))
      .style("image-rendering", across.scale > 1 ? "pixelated" : null);
    const inView = d3.range(Math.floor(down.first), Math.ceil(down.last));
    const line = (row, x, text, more) =>
      svg("text", { x, y: down.pixel(row + 0.5), dy: "0.35em", ...more }, text);
    const legible = down.scale >= LEGIBLE;
    const x =
      layout && d3.scaleLinear(depthsInView(layout, down), [2, (legible ? treeRoom : left) - 6]);
    const side = [
      layout && x.range()[1] > 0 && branches(layout, down, x).path,
      legible && inView.map((row) => line(row, treeRoom, shorten(names[row], left - treeRoom - 6))),
    ];
    const [from, to] = [Math.floor(across.first), Math.ceil(across.last)];
    const middles =
      legible &&
      across.scale >= 9 &&
      d3
        .range(from, to)
        .map((column) => across.pixel(column + 0.5).toFixed(1))
        .join(" ");
    const letters =
      middles &&
      inView.map((row) =>
        line(row, middles, rows[row].slice(from, to), { "text-anchor": "middle", "font-size": 11 }),
      );
    const ticks = d3
      .ticks(across.first + 1, across.last, across.size / 110)
      .filter(Number.isInteger)
      .map((column) => {
        const at = left + across.pixel(column - 0.5);
        const label = svg(
          "text",
          {
            x: at,
            y: 13,
            fill: SOFT,
            "text-anchor": at > left + across.size - 20 ? "end" : "middle",
          },
          count(columns[column - 1] + 1),
        );
        return [label, svg("path", { d: `M${at},17v5`, stroke: SOFT })];
      });
    replace(
      front,
      ticks,
      svg("svg", { y: HEAD, width: left, height: down.size }, side),
      svg("svg", { x: left, y: HEAD, width: across.size, height: down.size }, letters),
    );
  }

  function draw(width) {
    treeRoom = layout && width > 600 ? 110 : 0;
    left = treeRoom + labelRoom(names.slice(0, 300), width, width > 600 ? 0.16 : 0.3) + 8;
    across.resize(width - left);
    down.resize(Math.min(rows.length * ROW, Math.max(360, innerHeight - 330)));
    d3.select(cells).attr("x", left).attr("width", across.size).attr("height", down.size);
    const drawing = canvas(width, HEAD + down.size, cells, front);
    movable(
      drawing,
      { x: { axis: across, origin: left }, y: { axis: down, origin: HEAD } },
      repaint,
    );
    drawing.addEventListener("pointermove", (event) => {
      const [x, y] = d3.pointer(event, drawing);
      const [row, column] = [down.unit(y - HEAD), across.unit(x - left)].map(Math.floor);
      const inside = !event.buttons && y > HEAD && x > left && rows[row]?.[column];
      showTip(event, inside && `${names[row]}\ncolumn ${count(columns[column] + 1)}: ${inside}`);
    });
    paint();
    return [
      drawing,
      legend(
        [
          ...classes.map(([label, , colour]) => ({ label, colour })),
          { label: "other", colour: OTHER },
        ],
        width,
      ),
    ];
  }

  const search = searchBox("Find a sequence", (query) => {
    const row = query ? names.findIndex((name) => name.toLowerCase().includes(query)) : -1;
    if (row >= 0) down.place(ROW, row, 0);
    repaint();
  });
  return figure({
    title: "Alignment",
    about,
    controls: [search, zoomButtons(() => [across, down], repaint)],
    draw,
  });
}
