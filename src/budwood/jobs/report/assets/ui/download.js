// Files that the page makes for saving.
import { html, svg } from "./dom.js";
import { FONT } from "./format.js";

export function save(title, extension, type, text) {
  const name =
    title
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .replace(/^-|-$/g, "") || "budwood";
  const href = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href, download: `${name}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. */
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

export function saveCsv(title, rows) {
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  save(title, "csv", "text/csv", `\ufeff${lines.join("")}`);
}

/** Saves drawings one below the other, as a single figure. */
export function saveSvg(title, drawings) {
  let height = 0;
  const parts = drawings.map((drawing) => {
    const copy = drawing.cloneNode(true);
    copy.setAttribute("y", height);
    height += Number(drawing.getAttribute("height"));
    return copy;
  });
  const width = d3.max(drawings, (drawing) => Number(drawing.getAttribute("width")));
  const paper = svg("rect", { width, height, fill: "#fff" });
  const whole = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT },
    paper,
    parts,
  );
  const text = new XMLSerializer().serializeToString(whole);
  // XML has no way to write control characters, which a name may hold.
  save(title, "svg", "image/svg+xml", text.replace(/[\0-\x08\v\f\x0e-\x1f]/g, "\ufffd"));
}
