"""Maximum-likelihood tree search."""

from budwood.inference.ml.infer import MlTree, infer_ml

__all__ = ["MlTree", "infer_ml"]
