// The report of `profile`, `place` and jplace files.
import { between } from "../placed/between.js";
import { composition } from "../placed/composition.js";
import { lengths } from "../placed/lengths.js";
import { novel } from "../placed/novel.js";
import { overview } from "../placed/overview.js";
import { placements } from "../placed/placements.js";
import { Taxa } from "../placed/taxa.js";
import { taxonomy } from "../placed/taxonomy.js";
import { plural } from "../ui/format.js";
import { start } from "../ui/shell.js";

start((data) => {
  const { samples, markers, run } = data;
  const taxa = new Taxa(data);
  const tab = (wanted, build) => wanted > 0 && (() => build(data, taxa));
  return {
    subtitle: [
      samples.length === 1 ? samples[0].name : plural(samples.length, "sample"),
      run.reference && `reference ${run.reference.name}`,
    ],
    tabs: {
      Overview: tab(1, overview),
      Composition: tab(taxa.ranks.length, composition),
      Taxonomy: tab(taxa.ranks.length, taxonomy),
      Tree: tab(markers.length, placements),
      "Branch lengths": tab(markers.length, lengths),
      "Novel lineages": tab(markers.length, novel),
      Diversity: tab(markers.length, between),
    },
  };
});
