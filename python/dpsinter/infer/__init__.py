"""Evaluating models, as in `deepmd.infer`."""

from dpsinter.infer.deep_pot import DeepPot
from dpsinter.infer.model_devi import calc_model_devi

# DeePMD-kit picks a class by the kind of model, and here every model is a potential.
DeepEval = DeepPot
DeepPotential = DeepPot

__all__ = ["DeepEval", "DeepPot", "DeepPotential", "calc_model_devi"]
