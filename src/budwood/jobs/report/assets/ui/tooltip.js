// The one tooltip. An element with a `data-tip` attribute gets it without further code.
import { box } from "./dom.js";

const tooltip = document.body.appendChild(box("tooltip"));
tooltip.hidden = true;

export function showTip(event, text) {
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const below = event.clientY + 18 + height < innerHeight;
  tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${below ? event.clientY + 18 : event.clientY - height - 10}px`;
}

/** A Plot mark's `render` option, which gives each of its shapes a tooltip. */
export function tips(data, describe) {
  return (index, scales, values, dimensions, context, next) => {
    const group = next(index, scales, values, dimensions, context);
    d3.select(group)
      .selectChildren()
      .attr("data-tip", (row) => describe(data[row]));
    return group;
  };
}

for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(
    type,
    (event) => showTip(event, event.target.closest?.("[data-tip]")?.dataset.tip),
    true,
  );
}
for (const type of ["scroll", "wheel", "hashchange"]) addEventListener(type, () => showTip(), true);
