"""Bayesian inference of trees by Markov chain Monte Carlo."""

from budwood.inference.mcmc.sample import Posterior, sample_trees

__all__ = ["Posterior", "sample_trees"]
