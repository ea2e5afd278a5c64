"""Substitution models, pruning and model fitting."""
