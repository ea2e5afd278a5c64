"""Find complete 16S genes, and use them to orient the records and drop what is not 16S."""

import re
from dataclasses import replace

from lineages import ARCHAEA, BACTERIA, DOMAIN, GENUS, ORDER, Candidate, Lineage

# From the 27F or 21F primer site to the anti-Shine-Dalgarno motif, with no ambiguity code.
COMPLETE_GENE = {
    BACTERIA: re.compile("AGAGTTTGAT[CT][AC]TGGCTCAG[ACGT]{1350,1600}?TCACCTCC"),
    ARCHAEA: re.compile("TCCGGTTGATCC[CT]GCC[ACGT]{1350,1500}?TCACCTCC"),
}
SEED_RANK = {BACTERIA: ORDER, ARCHAEA: GENUS}
COMPLEMENT = str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB")
WORD_LENGTH = 12
MIN_SHARED_WORDS = 200  # Unrelated DNA shares a few tens of words with the seeds.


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
    """Return, on the forward strand, the records that are 16S of the domain they claim."""
    vocabulary = {domain: set[str]() for domain in COMPLETE_GENE}
    for seed in seeds:
        vocabulary[seed.lineage[DOMAIN][1]] |= _words(seed.sequence)
    kept = []
    for candidate in candidates:
        forward = candidate.sequence
        readings = []
        for strand in (forward, forward.translate(COMPLEMENT)[::-1]):
            words = _words(strand)
            readings += [(len(words & known), key, strand) for key, known in vocabulary.items()]
        shared, domain, strand = max(readings)
        if shared >= MIN_SHARED_WORDS and domain == candidate.lineage[DOMAIN][1]:
            kept.append(replace(candidate, sequence=strand))
    return kept


def _words(sequence: str) -> set[str]:
    starts = range(len(sequence) - WORD_LENGTH + 1)
    return {sequence[start : start + WORD_LENGTH] for start in starts}
