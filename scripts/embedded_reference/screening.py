"""Find complete 16S genes, and use them to orient the records and cut away what is not 16S."""

import re
from dataclasses import replace

import numpy as np
from lineages import ARCHAEA, BACTERIA, DOMAIN, GENUS, ORDER, Candidate, Lineage
from words import AMBIGUOUS, LENGTH, Words, words_of

# From the 27F or 21F primer site to the anti-Shine-Dalgarno motif, with no ambiguity code.
COMPLETE_GENE = {
    BACTERIA: re.compile("AGAGTTTGAT[CT][AC]TGGCTCAG[ACGT]{1350,1600}?TCACCTCC"),
    ARCHAEA: re.compile("TCCGGTTGATCC[CT]GCC[ACGT]{1350,1500}?TCACCTCC"),
}
SEED_RANK = {BACTERIA: ORDER, ARCHAEA: GENUS}
COMPLEMENT = str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB")
MIN_SHARED_WORDS = 200  # Unrelated DNA shares a few tens of words with the seeds.
COMMON_WORD, LANDMARKS = 0.2, 9


def pick_seeds(candidates: list[Candidate]) -> list[Candidate]:
    """Return one complete gene for each bacterial order and archaeal genus that has one."""
    seeds: dict[Lineage, Candidate] = {}
    for candidate in candidates:
        domain = candidate.lineage[DOMAIN][1]
        if gene := COMPLETE_GENE[domain].search(candidate.sequence):
            taxon = candidate.lineage[: SEED_RANK[domain] + 1]
            seeds.setdefault(taxon, replace(candidate, sequence=gene[0]))
    return list(seeds.values())


def orient(candidates: list[Candidate], seeds: list[Candidate]) -> list[Candidate]:
    """Return the records that are 16S of the domain they claim: forward, and without flanks."""
    atlases = {
        domain: _Atlas([seed.sequence for seed in seeds if seed.lineage[DOMAIN][1] == domain])
        for domain in COMPLETE_GENE
    }
    kept = []
    for candidate in candidates:
        forward = candidate.sequence
        readings = []
        for strand in (forward, forward.translate(COMPLEMENT)[::-1]):
            words = words_of(strand)
            readings += [(atlas.shared(words), key, strand) for key, atlas in atlases.items()]
        shared, domain, strand = max(readings)
        if shared >= MIN_SHARED_WORDS and domain == candidate.lineage[DOMAIN][1]:
            kept.append(replace(candidate, sequence=atlases[domain].trim(strand)))
    return kept


class _Atlas:
    """For each word of the complete genes, how far from their two ends it lies."""

    def __init__(self, genes: list[str]) -> None:
        self._genes = len(genes)
        self._count, self._before, self._after = np.zeros((3, AMBIGUOUS + 1), np.int32)
        for gene in genes:
            words = words_of(gene)
            self._count[words] += 1
            self._before[words] += np.arange(len(words))
            self._after[words] += np.arange(len(words))[::-1]

    def shared(self, words: Words) -> int:
        return int(np.count_nonzero(self._count[words]))

    def trim(self, sequence: str) -> str:
        """Go by the outermost words that many of the genes have; chance makes few of those."""
        words = words_of(sequence)
        at = np.flatnonzero(self._count[words] >= COMMON_WORD * self._genes)
        first, last = at[:LANDMARKS], at[-LANDMARKS:]
        start = np.median(first - self._before[words[first]] / self._count[words[first]])
        stop = np.median(last + self._after[words[last]] / self._count[words[last]]) + LENGTH
        return sequence[max(round(start), 0) : round(stop)]
