// The sample sheet's columns, and menus of samples and markers.
import { menu } from "../ui/dom.js";
import { compare } from "../ui/table.js";

export const ALL = -1;
export const MISSING = "not given";

export const cellOf = (sample, column) =>
  (Object.hasOwn(sample.metadata, column) && sample.metadata[column]) || MISSING;

/** Each column with its sorted values, the likeliest to make good groups first. */
export function sheetColumns(samples) {
  const columns = [...new Set(samples.flatMap((sample) => Object.keys(sample.metadata)))].map(
    (name) => {
      const values = [...new Set(samples.map((sample) => cellOf(sample, name)))];
      const numeric = values.every((value) => value === MISSING || Number.isFinite(+value));
      const key = (value) => (value === MISSING ? null : numeric ? +value : value);
      values.sort((a, b) => compare(key(a), key(b)));
      return {
        name,
        values,
        numeric,
        groups: values.length > 1 && values.length < samples.length && values.length <= 12,
      };
    },
  );
  return d3.sort(
    columns,
    (column) => !column.groups,
    (column) => column.numeric,
  );
}

export function columnMenu(label, columns, state, changed) {
  state.column = columns.find((column) => column.groups) ?? null;
  return menu(
    label,
    [[null, "nothing"], ...columns.map((column) => [column, column.name])],
    state,
    "column",
    changed,
  );
}

export function sampleMenu(samples, state, changed) {
  state.sample = ALL;
  const choices = samples.flatMap(({ name, placed }, at) => (placed ? [[at, name]] : []));
  return (
    samples.length > 1 &&
    menu("Sample", [[ALL, "all samples"], ...choices], state, "sample", changed)
  );
}

export function markerMenu(markers, state, changed) {
  state.marker = markers[0];
  return menu(
    "Marker",
    markers.map((marker) => [marker, marker.name]),
    state,
    "marker",
    changed,
  );
}
