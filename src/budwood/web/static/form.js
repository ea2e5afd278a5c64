// The screen for a new job.

import { api, h, moment, size, tell } from "./common.js";
import { filesField } from "./files.js";

/** The forms of jobs started in this tab, so that one can be changed and run again. */
export const sent = new Map();
let draft = blank("profile");

function blank(kind) {
  return { kind, title: "", values: {} };
}

export function reopen(id) {
  draft = { ...sent.get(id), values: { ...sent.get(id).values } };
  location.hash = "";
}

export function startFrom(kind, values) {
  draft = { ...blank(kind), values };
  location.hash = "";
}

export function formScreen(setup, jobs) {
  const fields = h("div", { className: "fields" });
  const notice = h("p", { className: "notice", role: "alert", hidden: true });
  const run = h("button", { className: "button primary" });
  const example = h("button", { type: "button", className: "quiet" }, "Try an example");
  const actions = h(
    "div",
    { className: "actions" },
    run,
    h("span", { className: "help" }, "No data at hand? ", example),
  );
  const kinds = Object.entries(setup.kinds).filter(([, kind]) => kind.fields.length);
  const body = h(
    "fieldset",
    {},
    h("div", { className: "kinds", role: "radiogroup", ariaLabel: "Job" }, kinds.map(card)),
    fields,
  );
  const form = h("form", { noValidate: true }, h("h1", {}, "New job"), body, notice, actions);
  let boxes = new Map();

  function card([name, kind]) {
    const radio = h("input", {
      type: "radio",
      name: "kind",
      value: name,
      checked: name === draft.kind,
    });
    radio.onchange = () => {
      draft.kind = name;
      showFields();
    };
    return h(
      "label",
      { className: "kind" },
      radio,
      h("strong", {}, kind.title),
      h("span", {}, kind.about),
    );
  }

  function showFields() {
    const kind = setup.kinds[draft.kind];
    boxes = new Map(kind.fields.map((field) => [field, fieldBox(field, jobs, changed)]));
    const of = (advanced) =>
      kind.fields.filter((field) => field.advanced === advanced).map((field) => boxes.get(field));
    const title = h("input", {
      type: "text",
      id: "field-title",
      value: draft.title,
      maxLength: 100,
    });
    title.oninput = () => (draft.title = title.value);
    const open = kind.fields.some((field) => field.advanced && draft.values[field.name]);
    fields.replaceChildren(
      ...of(false),
      labelled({ name: "title", type: "text", label: "Name of the job" }, title),
      ...(of(true).length
        ? [h("details", { open }, h("summary", {}, "More options"), of(true))]
        : []),
    );
    run.textContent = `Run ${kind.title.toLowerCase()}`;
    changed();
  }

  function changed() {
    for (const [field, box] of boxes) {
      box.hidden = !applies(field);
      box.querySelector(".missing")?.remove();
    }
    tell(notice);
  }

  async function submit(order) {
    const stop = new AbortController();
    const bar = h("progress", { value: 0, ariaLabel: "Upload" });
    const cancel = h(
      "button",
      { type: "button", className: "button", onclick: () => stop.abort() },
      "Cancel",
    );
    const status = h(
      "div",
      { className: "actions uploading" },
      h("span", {}, "Uploading"),
      bar,
      cancel,
    );
    actions.replaceWith(status);
    body.disabled = true;
    tell(notice);
    try {
      const id = await send(setup, order, stop.signal, (share) => (bar.value = share));
      if (order === draft) {
        sent.set(id, order);
        draft = blank(order.kind);
      }
      location.hash = id;
    } catch (error) {
      tell(notice, stop.signal.aborted ? "" : error.message);
      status.replaceWith(actions);
      body.disabled = false;
      actions.scrollIntoView({ block: "nearest" });
    }
  }

  example.onclick = () => submit(blank("demo"));
  form.onsubmit = (event) => {
    event.preventDefault();
    changed();
    const lacking = [...boxes].filter(
      ([field, box]) => field.required && !box.hidden && !draft.values[field.name]?.length,
    );
    for (const [, box] of lacking)
      box.lastChild.append(
        h("p", { className: "missing", role: "alert" }, "This job needs a file here."),
      );
    if (lacking.length) lacking[0][1].querySelector("input").focus();
    else submit(draft);
  };
  showFields();
  return { element: form, title: "New job" };
}

function applies(field, values = draft.values) {
  return Object.entries(field.when).every(([other, wanted]) =>
    wanted.includes(values[other] ?? ""),
  );
}

function fieldBox(field, jobs, changed) {
  const { values } = draft;
  if (field.type === "files") return labelled(field, filesField(field, values, changed));
  const id = `field-${field.name}`;
  if (field.type === "switch") {
    const box = h("input", { type: "checkbox", id, checked: values[field.name] ?? field.on });
    box.onchange = () => (values[field.name] = box.checked);
    const help = field.help && h("span", { className: "help" }, field.help);
    return h("label", { className: "field switch" }, box, h("span", {}, field.label, help));
  }
  const options = Object.entries(field.choices);
  if (field.type === "reference") {
    const built = jobs.filter((job) => job.kind === "build" && job.state === "done");
    options.splice(
      1,
      0,
      ...built.map((job) => [job.id, `${job.title}, built ${moment(job.created)}`]),
    );
  }
  const control = options.length
    ? h(
        "select",
        { id },
        options.map(([value, text]) => h("option", { value }, text)),
      )
    : h("input", {
        type: "text",
        id,
        className: field.type,
        inputMode: field.type === "number" ? "decimal" : "text",
      });
  control.value = values[field.name] ?? "";
  control.oninput = () => {
    values[field.name] = control.value;
    changed();
  };
  return labelled(field, control);
}

function labelled(field, control) {
  const optional = !field.required && ["files", "text", "number"].includes(field.type);
  const label = h(
    "label",
    { htmlFor: `field-${field.name}` },
    field.label,
    optional && h("small", {}, " optional"),
  );
  const help = field.help && h("p", { className: "help" }, field.help);
  return h(
    "div",
    { className: field.when?.reference ? "field part" : "field" },
    h("div", {}, label, help),
    control,
  );
}

/** Announce the job, send its files in pieces, and start it. A job that fails to start is removed. */
async function send(setup, { kind, title, values }, signal, progress) {
  const shown = setup.kinds[kind].fields.filter(
    (field) => field.name in values && applies(field, values),
  );
  const described = (value) =>
    Array.isArray(value) ? value.map(({ name, size }) => ({ name, size })) : value;
  const announced = Object.fromEntries(shown.map(({ name }) => [name, described(values[name])]));
  const job = await api("POST", "jobs", { kind, title, values: announced });
  const total = job.uploads.reduce((sum, upload) => sum + upload.size, 0);
  const warn = (event) => event.preventDefault();
  let done = 0;
  addEventListener("beforeunload", warn);
  try {
    for (const [number, upload] of job.uploads.entries()) {
      const file = values[upload.field][upload.place];
      for (let offset = 0; offset < file.size; offset += setup.piece) {
        const piece = file.slice(offset, offset + setup.piece);
        await api("PUT", `jobs/${job.id}/uploads/${number}/${offset}`, piece, signal).catch(
          (error) => {
            const lost = `could not send ${file.name} (${size(file.size)}); if it has changed, choose it again`;
            throw error instanceof TypeError ? new Error(lost) : error;
          },
        );
        progress((done += piece.size) / total);
      }
    }
    await api("POST", `jobs/${job.id}/start`);
    return job.id;
  } catch (error) {
    await api("DELETE", `jobs/${job.id}`);
    throw error;
  } finally {
    removeEventListener("beforeunload", warn);
  }
}
