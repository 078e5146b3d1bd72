"""Electronic densities of states."""

from dpsinter.infer._lists import DeepList

__all__ = ["DeepDOS"]


class DeepDOS(DeepList):
    """A model that gives a density of states on the grid of energies that its labels had."""

    _kind = "dos"

    def get_numb_dos(self) -> int:
        return self._native.width

    numb_dos = property(get_numb_dos)
