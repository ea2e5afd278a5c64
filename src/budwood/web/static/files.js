// A field that takes files, by dropping or by choosing.

import { count, h, size } from "./common.js";

const SEQUENCES = /^[^.].*\.(f(ast)?[aq]|fna|faa|fas|ffn|fsa|afa)(\.(gz|bgz|bz2|xz|zst|zip))?$/i;
const BARCODES = /_I[12]_\d{3}\./;

/** `values[field.name]` holds the files; `changed` is called after each change. */
export function filesField(field, values, changed) {
  const isMain = field.name === "input";
  const several = field.most !== 1;
  const input = h("input", { type: "file", id: `field-${field.name}`, multiple: several });
  const list = h("ul", { className: "chosen" });
  const total = h("p", { className: "help total" });
  const words = several ? ["Drop files here", "choose them"] : ["Drop a file here", "choose one"];
  const zone = h(
    "label",
    { className: isMain ? "drop main" : "drop" },
    input,
    h("span", {}, `${words[0]}, or `, h("u", {}, words[1])),
  );
  const files = () => values[field.name] ?? [];

  function set(chosen) {
    values[field.name] = chosen;
    show();
    changed();
  }

  function add(added) {
    const same = (a, b) => ["name", "size", "lastModified"].every((key) => a[key] === b[key]);
    const kept = several ? files().filter((old) => !added.some((file) => same(file, old))) : [];
    set([...kept, ...added].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })));
  }

  function row(file) {
    const remove = h("button", { type: "button", className: "quiet" }, "Remove");
    remove.ariaLabel = `Remove ${file.name}`;
    remove.onclick = () => set(files().filter((other) => other !== file));
    const name = h("span", { className: "name" }, file.name);
    return h("li", {}, name, h("span", { className: "size" }, size(file.size)), remove);
  }

  function show() {
    const clear = h(
      "button",
      { type: "button", className: "quiet", onclick: () => set([]) },
      "Remove all",
    );
    const bytes = files().reduce((sum, file) => sum + file.size, 0);
    list.replaceChildren(...files().map(row));
    total.replaceChildren(`${count(files().length, "file")}, ${size(bytes)}`, clear);
    list.hidden = !files().length;
    total.hidden = files().length < 3;
    zone.hidden = !several && files().length > 0;
    zone.classList.toggle("filled", files().length > 0);
  }

  input.onchange = () => {
    if (input.files.length) add([...input.files]);
    input.value = "";
  };
  const box = h("div", {}, zone, list, total);
  box.ondragover = () => zone.classList.add("over");
  box.ondragleave = () => zone.classList.remove("over");
  box.ondrop = async (event) => {
    zone.classList.remove("over");
    const added = await dropped(event.dataTransfer);
    if (added.length) add(added);
  };
  show();
  return box;
}

/** As on the command line, a folder stands for the sequence files in it. */
async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? inFolder(entry.createReader()) : item.getAsFile();
  });
  return (await Promise.all(found)).flat();
}

async function inFolder(reader) {
  const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const files = entries
    .filter((entry) => entry.isFile && SEQUENCES.test(entry.name) && !BARCODES.test(entry.name))
    .map((entry) => new Promise((resolve, reject) => entry.file(resolve, reject)));
  return entries.length ? [...(await Promise.all(files)), ...(await inFolder(reader))] : [];
}
