// Elements, requests and wording that every screen uses.

/** Make an element. Strings become text nodes, so a user's name is never read as HTML. */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Replace the children only if they differ, so that a refresh keeps focus and selection. */
export function fill(element, ...children) {
  const fresh = h("div", {}, ...children);
  if (fresh.innerHTML !== element.innerHTML) element.replaceChildren(...fresh.childNodes);
}

export async function api(method, path, body, signal) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path, {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : {},
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Show a refusal in a notice, or hide the notice. */
export function tell(notice, message = "") {
  notice.textContent = message.charAt(0).toUpperCase() + message.slice(1);
  notice.hidden = !message;
}

const STATES = {
  uploading: "Uploading",
  waiting: "Waiting",
  running: "Running",
  done: "Done",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const badge = (job) => h("span", { className: `state ${job.state}` }, STATES[job.state]);
export const isActive = (job) => job.state === "waiting" || job.state === "running";
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  const step = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${Number((bytes / 1000 ** step).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 1);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function moment(seconds) {
  const style = { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" };
  return new Date(seconds * 1000).toLocaleString([], style);
}
