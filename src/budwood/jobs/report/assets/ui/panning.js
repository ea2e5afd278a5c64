// Zooming and dragging along axes of whole rows or columns.
import { box, button } from "./dom.js";

/** Shows `total` units in `size` pixels, each of at most `largest` pixels. */
export class Axis {
  constructor(total, size, largest) {
    Object.assign(this, { total, size, largest });
    this.show(0, total);
  }

  get last() {
    return Math.min(this.total, this.first + this.size / this.scale);
  }

  pixel(unit) {
    return (unit - this.first) * this.scale;
  }

  unit(pixel) {
    return this.first + pixel / this.scale;
  }

  /** Sets the scale, and puts `unit` at `pixel`, as far as the ends allow. */
  place(scale, unit, pixel) {
    this.scale = Math.min(this.largest, Math.max(this.size / this.total, scale));
    this.first = Math.max(
      0,
      Math.min(this.total - this.size / this.scale, unit - pixel / this.scale),
    );
  }

  show(from, to) {
    this.place(this.size / (to - from), (from + to) / 2, this.size / 2);
  }

  zoom(factor, pixel = this.size / 2) {
    this.place(this.scale * factor, this.unit(pixel), pixel);
  }

  resize(size) {
    const { first, last } = this;
    this.size = size;
    this.show(first, last);
  }
}

/** Lets wheel, drag and pinch move `x` and `y`, each {axis, origin}, and then calls `moved`. */
export function movable(element, axes, moved) {
  let before = d3.zoomIdentity;
  const zoomed = ({ transform }) => {
    const factor = transform.k / before.k;
    for (const [name, { axis, origin }] of Object.entries(axes)) {
      const shift = transform[name] - factor * before[name];
      if (factor === 1) axis.place(axis.scale, axis.first, shift);
      else axis.zoom(factor, shift / (1 - factor) - origin);
    }
    before = transform;
    moved();
  };
  d3.select(element).classed("movable", true).call(d3.zoom().clickDistance(4).on("zoom", zoomed));
}

export function zoomButtons(axes, moved) {
  const zoom = (factor) => () => {
    for (const axis of axes()) axis.zoom(factor);
    moved();
  };
  return box(
    "buttons",
    button("+", zoom(2.5), "Zoom in"),
    button("−", zoom(0.4), "Zoom out"),
    button("Fit", zoom(0)),
  );
}

/** Returns a function that has `paint` called once before the next frame. */
export function everyFrame(paint) {
  let request = 0;
  return () => {
    request ||= requestAnimationFrame(() => {
      request = 0;
      paint();
    });
  };
}
