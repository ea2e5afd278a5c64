"""The values that options take. It imports nothing heavy, so the command line can read it."""

from typing import Literal

Distance = Literal["mismatches", "p", "jc", "k2p", "f81", "f84", "tn93", "poisson", "kimura", "ml"]
Method = Literal["ml", "nj", "upgma", "bme", "parsimony", "mcmc"]
Support = Literal["local", "classic", "transfer", "none"]
Rooting = Literal["midpoint", "min-variance"]

AlphabetName = Literal["nucleotide", "protein"]
Decomposition = Literal["clades", "centroid", "longest"]
Aligner = Literal["budwood", "mafft"]
Merger = Literal["progressive", "transitivity"]
TreeMethod = Literal["ml", "bme"]
AlignmentFormat = Literal["fasta", "phylip", "stockholm", "clustal", "a2m"]

OutlierMethod = Literal["majority", "ensemble", "hmm", "edit", "gaps", "branches"]
