"""Tree inference: distance, parsimony, likelihood and Bayesian methods."""
