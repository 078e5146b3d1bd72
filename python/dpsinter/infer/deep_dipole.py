"""Dipoles, and the offsets of Wannier centres."""

from dpsinter.infer.deep_tensor import DeepTensor

__all__ = ["DeepDipole"]


class DeepDipole(DeepTensor):
    """A model that gives a vector for each selected atom."""

    _kind = "dipole"
