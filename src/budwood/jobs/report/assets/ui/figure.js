// A card whose drawing follows its width, and can be saved.
import { INK } from "./colours.js";
import { box, button, card, replace, svg } from "./dom.js";
import { saveSvg } from "./download.js";
import { FONT, shorten, textWidth } from "./format.js";

const waiting = new Set();

/** Draws the figures that have just been put on the page, or whose width has changed. */
export function fitFigures() {
  for (const fit of waiting) fit();
}

/** `draw(width)` returns one or more elements. The card's `redraw()` calls it again. */
export function figure({ title, about, controls, above, below, draw }) {
  const drawing = box("drawing");
  const download = button("Save SVG", () =>
    saveSvg(title, [...drawing.querySelectorAll(":scope > svg")]),
  );
  const bar = controls?.some(Boolean) && box("controls", controls);
  const element = card({ title, about, actions: download }, bar, above, drawing, below);
  let width = 0;
  element.redraw = () => {
    width = drawing.clientWidth;
    if (!width) return;
    replace(drawing, draw(width));
    download.hidden = !drawing.querySelector("svg");
  };
  waiting.add(() => drawing.clientWidth && drawing.clientWidth !== width && element.redraw());
  return element;
}

export function canvas(width, height, ...children) {
  const look = { "font-family": FONT, "font-size": 12, fill: INK };
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, ...look }, children);
}

/** An Observable plot in the page's style. */
export function plot({ x, y, ...options }) {
  const drawn = Plot.plot({
    figure: false,
    marginBottom: 44,
    marginLeft: 48,
    marginTop: 26,
    x: { labelAnchor: "center", labelArrow: false, ...x },
    y: { labelArrow: false, ...y },
    ...options,
  });
  return d3.select(drawn).attr("font-family", FONT).attr("font-size", 12).attr("color", INK).node();
}

/** Takes {label, colour, symbol?, radius?} entries, and wraps them in lines. */
export function legend(entries, width, title) {
  const LINE = 21;
  let [x, y] = [title ? textWidth(title) + 12 : 0, 16];
  const heading = title && svg("text", { y, dy: "0.35em" }, title);
  const items = entries.map(({ label, colour, symbol = d3.symbolSquare, radius = 6 }) => {
    const text = shorten(label, width - 24);
    const needed = 2 * radius + 5 + textWidth(text);
    if (x && x + needed > width) [x, y] = [0, y + LINE];
    const shape = svg("path", { d: d3.symbol(symbol, Math.PI * radius ** 2)(), fill: colour });
    const item = svg("g", { transform: `translate(${x + radius},${y})` }, shape);
    item.append(svg("text", { x: radius + 5, dy: "0.35em" }, text));
    x += needed + 16;
    return item;
  });
  return canvas(width, y + 14, heading, items);
}

/** A legend for a continuous scale. */
export function ramp(colour, width, title, format) {
  const [low, high] = colour.domain();
  const [left, STEPS] = [textWidth(`${title}   ${format(low)}`) + 6, 32];
  const step = Math.max(1, Math.min(5, Math.floor((width - left - 50) / STEPS)));
  const swatch = (at) =>
    svg("rect", {
      x: left + at * step,
      y: 10,
      width: step + 0.5,
      height: 12,
      fill: colour(low + ((high - low) * at) / (STEPS - 1)),
    });
  const text = (x, anchor, content) => svg("text", { x, y: 20, "text-anchor": anchor }, content);
  const ends = [
    text(left - 5, "end", format(low)),
    text(left + STEPS * step + 5, "start", format(high)),
  ];
  return canvas(width, 30, text(0, "start", title), d3.range(STEPS).map(swatch), ends);
}
