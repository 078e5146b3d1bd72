"""Evaluating models, as in `deepmd.infer`."""

from dpsinter.infer.deep_dipole import DeepDipole
from dpsinter.infer.deep_dos import DeepDOS
from dpsinter.infer.deep_eval import DeepEval
from dpsinter.infer.deep_polar import DeepGlobalPolar, DeepPolar
from dpsinter.infer.deep_pot import DeepPot
from dpsinter.infer.deep_property import DeepProperty
from dpsinter.infer.model_devi import calc_model_devi

DeepPotential = DeepEval

__all__ = [
    "DeepDOS",
    "DeepDipole",
    "DeepEval",
    "DeepGlobalPolar",
    "DeepPolar",
    "DeepPot",
    "DeepPotential",
    "DeepProperty",
    "calc_model_devi",
]
