// Lineages of the form `d__Bacteria; p__Bacillota`.

export const RANKS = ["domain", "phylum", "class", "order", "family", "genus", "species"];
export const PLURALS = ["domains", "phyla", "classes", "orders", "families", "genera", "species"];
export const GENUS = 5;

/** Names from the domain down; a skipped rank is empty. */
export const namesOf = (lineage) =>
  !lineage || lineage === "Unassigned" ? [] : lineage.split("; ").map((step) => step.slice(3));

export const lastName = (lineage) => namesOf(lineage).findLast(Boolean) ?? "Unassigned";

export const readable = (lineage) => namesOf(lineage).filter(Boolean).join(" › ");

/** The name of a group of reads at a rank that its lineage may not reach. */
export function nameAt(lineage, rank) {
  const names = namesOf(lineage);
  return names[rank] || (names.length ? `unclassified ${lastName(lineage)}` : "Unassigned");
}
