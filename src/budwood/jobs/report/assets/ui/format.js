// Numbers and names as readers see them.

export const count = (value) =>
  value.toLocaleString("en-US", { maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0 });

export const decimal = (value) =>
  value.toLocaleString(
    "en-US",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 1 },
  );

export const distance = (value) => value.toFixed(3);

/** Never rounds a part to nothing, or to the whole. */
export function percent(share) {
  if (share > 0 && share < 0.00005) return "<0.01%";
  if (share > 0.9995 && share < 1 - 1e-7) return ">99.9%";
  return `${(100 * share).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`;
}

export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;

export const words = (key) => key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");

export const FONT = "Helvetica, Arial, sans-serif";
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${FONT}`;

export const textWidth = (text) => ruler.measureText(text).width;

export function shorten(text, room) {
  if (textWidth(text) <= room) return text;
  const letters = [...text.slice(0, 200)];
  letters.length = Math.max(0, Math.min(letters.length, Math.floor(room / 5)));
  while (letters.length && textWidth(`${letters.join("")}…`) > room) letters.pop();
  return `${letters.join("")}…`;
}

/** The margin that labels need, up to a share of the width. */
export const labelRoom = (labels, width, most = 0.42) =>
  Math.ceil(Math.min(d3.max(labels, textWidth) ?? 0, width * most));
