// A table that sorts, searches, shows more on request, and saves for a spreadsheet.
import { box, button, card, html, link, replace, searchBox } from "./dom.js";
import { saveCsv } from "./download.js";
import { count } from "./format.js";

/**
 * A column is {name, value(row)} and perhaps `format(number)`, which also aligns it as a number,
 * `show(row)`, which makes its cell, and `saveOnly`. `rows` and `columns` may be functions, which
 * the card's `redraw()` calls again.
 */
export function table({
  title,
  about,
  controls = [],
  columns,
  rows,
  page = 15,
  nothing = "There is nothing to list.",
}) {
  const state = { query: "", by: null, falling: false, shown: page };
  const current = (given) => (typeof given === "function" ? given() : given);
  const [body, foot] = [box("scroll"), box("foot")];
  const search = searchBox("Search", (query) => update({ query, shown: page }));

  function chosen(all) {
    const texts = all.filter((column) => !column.format);
    const matches = (row) =>
      texts.some((column) =>
        String(column.value(row) ?? "")
          .toLowerCase()
          .includes(state.query),
      );
    const found = current(rows).filter((row) => !state.query || matches(row));
    const by = all[state.by];
    return by ? d3.sort(found, (a, b) => compare(by.value(a), by.value(b), state.falling)) : found;
  }

  function heading(column, at) {
    const sort = () =>
      update({ by: at, falling: state.by === at ? !state.falling : Boolean(column.format) });
    const order = state.by === at && (state.falling ? "descending" : "ascending");
    return (
      !column.saveOnly &&
      html("th", { class: column.format && "number", "aria-sort": order }, link(column.name, sort))
    );
  }

  function update(changes) {
    Object.assign(state, changes);
    const all = current(columns).filter(Boolean);
    const [found, visible] = [chosen(all), all.filter((column) => !column.saveOnly)];
    const lines = found.slice(0, state.shown).map((row) =>
      html(
        "tr",
        null,
        visible.map((column) => cell(column, row)),
      ),
    );
    const head = html("thead", null, html("tr", null, all.map(heading)));
    replace(body, found.length > 0 && html("table", null, head, html("tbody", null, lines)));
    const more = found.length > state.shown;
    replace(
      foot,
      more && [
        `${count(state.shown)} of ${count(found.length)} rows`,
        button("Show more", () => update({ shown: 4 * state.shown })),
      ],
    );
    if (!found.length) foot.append(state.query ? "Nothing matches." : nothing);
    search.hidden = !state.query && found.length <= 8;
  }

  function download() {
    const all = current(columns).filter(Boolean);
    saveCsv(title, [
      all.map((column) => column.name),
      ...chosen(all).map((row) => all.map((column) => column.value(row))),
    ]);
  }

  update({});
  const element = card(
    { title, about, actions: button("Save CSV", download) },
    box("controls", search, controls),
    body,
    foot,
  );
  element.redraw = () => update({ shown: page });
  return element;
}

const collator = new Intl.Collator("en", { numeric: true });

/** Missing values come last either way. */
export function compare(a, b, falling = false) {
  if (a == null || b == null) return (a == null) - (b == null);
  return (typeof a === "string" ? collator.compare(a, b) : a - b) * (falling ? -1 : 1);
}

function cell(column, row) {
  const value = column.value(row);
  const content =
    column.show?.(row) ?? (column.format && value != null ? column.format(value) : value);
  return html("td", { class: column.format && "number" }, content);
}

/** Turns {name: values} into rows. */
export function records(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) =>
    Object.fromEntries(names.map((name) => [name, columns[name][row]])),
  );
}

export const numeric = (cell) => (cell === "" || cell == null ? null : Number(cell));
