// The sequences that the page holds, as a list and as FASTA.
import { box, button, facts, html, list, note } from "../ui/dom.js";
import { save } from "../ui/download.js";
import { count, distance } from "../ui/format.js";
import { lastName } from "../ui/lineages.js";
import { records } from "../ui/table.js";

const SHOWN = 8;

/** Most abundant first. `letters` is missing where the run or the page had no room for them. */
export function sequencesOf(marker) {
  return (marker.listed ??= d3.sort(
    records(marker.sequences).map((each, row) => ({ ...each, row })),
    (each) => -each.mass,
  ));
}

export const hasLetters = (sequence) => Boolean(sequence.letters?.[0]);

export function saveFasta(title, sequences) {
  const entries = sequences.filter(hasLetters).flatMap(({ id, mass, letters, group }) => {
    const sides = letters.filter(Boolean);
    return sides.map(
      (side, at) =>
        `>${id}${sides.length > 1 ? `/${at + 1}` : ""} ${group ? `${group} ` : ""}reads=${mass}\n${side}\n`,
    );
  });
  save(title, "fasta", "text/plain", entries.join(""));
}

export function sequenceList(title, sequences, lineages, labelled) {
  if (!sequences.length) return note("These reads are too rare to be listed here; see reads.tsv.");
  const entry = (sequence) => {
    const { id, mass } = sequence;
    const label = labelled ? `${lastName(lineages[sequence.lineage])} · ` : "";
    const name = id.length > 24 ? `…${id.slice(-23)}` : id; // Ids of reads differ at their ends.
    const summary = html(
      "summary",
      null,
      name,
      html("small", null, `${label}${distance(sequence.distance)} from a tip`),
    );
    const about = facts([
      ["Id", id],
      ["Pendant", distance(sequence.pendant)],
      ["Weight", sequence.weight.toFixed(2)],
    ]);
    const letters = sequence.letters?.filter(Boolean).map((side) => html("code", null, side));
    return [html("details", null, summary, about, letters), count(mass)];
  };
  return [
    list(sequences.slice(0, SHOWN).map(entry)),
    sequences.some(hasLetters) &&
      box(
        "buttons",
        button("Save FASTA", () => saveFasta(title, sequences)),
      ),
  ];
}
