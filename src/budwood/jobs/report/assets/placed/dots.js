// Samples as dots, coloured by a column of the sample sheet.
import { BLUE, FEW, GREY, MANY, PALE } from "../ui/colours.js";
import { legend, ramp } from "../ui/figure.js";
import { decimal, shorten } from "../ui/format.js";
import { tips } from "../ui/tooltip.js";
import { MISSING, cellOf } from "./samples.js";

const SYMBOLS = [
  d3.symbolCircle,
  d3.symbolSquare,
  d3.symbolTriangle,
  d3.symbolDiamond,
  d3.symbolCross,
  d3.symbolStar,
  d3.symbolWye,
];

/** Groups differ in shape as well as in colour. */
export function styles(samples, column) {
  const cell = (at) => cellOf(samples[at], column.name);
  if (!column)
    return { colour: () => BLUE, symbol: () => SYMBOLS[0], key: () => null, caption: () => "" };
  const caption = (at) => `\n${column.name}: ${cell(at)}`;
  const values = column.values.filter((value) => value !== MISSING);
  if (column.numeric && values.length > 4) {
    const scale = d3.scaleSequential(d3.extent(values, Number), (part) =>
      d3.interpolateViridis(0.92 * part),
    );
    return {
      colour: (at) => scale(+cell(at)) ?? PALE,
      symbol: () => SYMBOLS[0],
      key: (width) => ramp(scale, width, shorten(column.name, width / 3), decimal),
      caption,
    };
  }
  const palette = values.length > FEW.length ? MANY : FEW;
  const entry = (label) => ({
    label,
    colour: palette[values.indexOf(label) % palette.length] ?? GREY,
    symbol: SYMBOLS[values.indexOf(label) % SYMBOLS.length] ?? SYMBOLS[0],
  });
  const key = (width) => column.values.length <= 24 && legend(column.values.map(entry), width);
  return {
    colour: (at) => entry(cell(at)).colour,
    symbol: (at) => entry(cell(at)).symbol,
    key,
    caption,
  };
}

export function dots(rows, samples, look, position) {
  const describe = ({ at }) => samples[at].name + look.caption(at);
  return Plot.dot(rows, {
    ...position,
    r: 5.5,
    fill: ({ at }) => look.colour(at),
    symbol: ({ at }) => look.symbol(at),
    fillOpacity: 0.85,
    stroke: "#fff",
    strokeWidth: 0.7,
    render: tips(rows, describe),
  });
}
