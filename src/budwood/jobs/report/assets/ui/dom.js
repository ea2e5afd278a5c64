// Elements and controls. Strings only ever become text nodes, so a name cannot become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS(d3.namespaces.svg, tag), attributes, children);
}

export function replace(element, ...children) {
  element.replaceChildren(...present(children));
}

export const box = (name, ...children) => html("div", { class: name }, children);
export const note = (text) => text && html("p", { class: "note" }, text);
export const notice = (text) => html("p", { class: "notice" }, text);
export const empty = (text) => html("p", { class: "empty" }, text);
export const button = (text, onclick, label) =>
  html("button", { onclick, "aria-label": label }, text);
export const link = (text, onclick) => html("button", { class: "link", onclick }, text);
export const captioned = (main, caption) => html("span", null, main, html("small", null, caption));

export function card({ title, about, actions }, ...children) {
  const head = box("head", html("h2", null, title), actions);
  return html("section", { class: "card", "aria-label": title }, head, note(about), children);
}

/** Takes [figure, caption] pairs. */
export function tiles(...pairs) {
  const tile = ([figure, caption]) =>
    box("tile", html("b", null, figure), html("span", null, caption));
  return box("tiles", pairs.filter(Boolean).map(tile));
}

/** Takes [term, value] pairs, and skips those without a value. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return html(
    "dl",
    null,
    given.map(([term, value]) => [html("dt", null, term), html("dd", null, value)]),
  );
}

/** Takes [left, right] pairs. */
export function list(pairs) {
  const item = (pair) =>
    html(
      "li",
      null,
      pair.map((side) => html("div", null, side)),
    );
  return html("ul", { class: "list" }, pairs.map(item));
}

/** A menu of [value, text] pairs that sets `state[key]`. One choice needs no menu. */
export function menu(label, choices, state, key, changed) {
  if (choices.length < 2) return null;
  const options = choices.map(([value, text]) =>
    html("option", { selected: value === state[key] }, text),
  );
  const onchange = (event) => {
    state[key] = choices[event.target.selectedIndex][0];
    changed();
  };
  return html("label", null, label, html("select", { onchange, "aria-label": label }, options));
}

export function checkbox(label, state, key, changed) {
  const onchange = (event) => {
    state[key] = event.target.checked;
    changed();
  };
  return html(
    "label",
    null,
    html("input", { type: "checkbox", checked: state[key], onchange }),
    label,
  );
}

export function searchBox(placeholder, changed) {
  const oninput = (event) => changed(event.target.value.trim().toLowerCase());
  return html("input", { type: "search", placeholder, "aria-label": placeholder, oninput });
}
