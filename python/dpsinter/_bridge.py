"""Python's algorithms and teachers, in the form that compression.cpp calls."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dpsinter import _native
from dpsinter.algorithms import Algorithm, Arrays, Callback, Frame, Loss, Model

_Floats = NDArray[np.float64]
_RawFrame = tuple[_Floats, list[int], list[list[float]], list[bool]]
_Lent = _native.LearnerArrays


class AlgorithmBridge:
    def __init__(self, algorithm: Algorithm) -> None:
        kind = type(algorithm)
        self.name = kind.__name__
        self.trains = kind.loss is not Algorithm.loss or kind.callbacks is not Algorithm.callbacks
        self._algorithm = algorithm
        self._loss = Loss(0, 0, 0, 0)
        self._callbacks: Sequence[Callback] = ()

    def _unwrap(self, model: object, method: str) -> object:
        if not isinstance(model, Model):
            raise TypeError(f"{self.name}.{method} must return the model, not {model!r}")
        return model._native

    def apply(self, arrays: _native.ModelArrays, frames: list[_RawFrame]) -> object:
        calibration = [
            Frame(x, np.array(types), np.array(cell), tuple(pbc)) for x, types, cell, pbc in frames
        ]
        return self._unwrap(self._algorithm.apply(Model(arrays), calibration), "apply")

    def loss(self, energy: float, atomic: float, force: float, virial: float) -> tuple[float, ...]:
        loss = self._loss = Loss(energy, atomic, force, virial)
        self._algorithm.loss(loss)
        weights = [float(w) for w in (loss.energy, loss.atomic_energy, loss.force, loss.virial)]
        if not all(0 <= weight < np.inf for weight in weights):
            raise _native.Error(f"{self.name}.loss left the weights {weights}, expected 0 or more")
        return (*weights, bool(loss.penalties))

    def penalize(self, weights: _Lent, gradients: _Lent, step: int, steps: int) -> None:
        total = Arrays(gradients)
        for penalty in self._loss.penalties:
            for name, gradient in penalty(Arrays(weights)).items():
                total[name] = total[name] + np.asarray(gradient)

    def make_callbacks(self) -> bool:
        self._callbacks = list(self._algorithm.callbacks())
        return bool(self._callbacks)

    def on_start(self, weights: _Lent, gradients: _Lent, step: int, steps: int) -> None:
        for callback in self._callbacks:
            callback.on_start(Arrays(weights), steps)

    def on_step(self, weights: _Lent, gradients: _Lent, step: int, steps: int) -> None:
        for callback in self._callbacks:
            callback.on_step(Arrays(weights), step, steps)

    def convert(
        self,
        arrays: _native.ModelArrays,
        trained: bool,
        target: Literal["native", "fake-quant", "ascend"],
    ) -> object:
        state = {name: value for one in self._callbacks for name, value in one.state().items()}
        converted = self._algorithm.convert(Model(arrays), state if trained else None, target)
        return self._unwrap(converted, "convert")


class CalculatorBridge:
    """Gives a frame's energy, forces, virial and atomic energies. The last two may be empty."""

    def __init__(self, calculator: object) -> None:
        if not hasattr(calculator, "get_forces"):
            raise TypeError(f"the teacher must be an ASE calculator, not {calculator!r}")
        self._calculator: Any = calculator

    def __call__(
        self, type_map: list[str], frame: _RawFrame
    ) -> tuple[float, _Floats, _Floats, _Floats]:
        from ase import Atoms

        positions, types, cell, pbc = frame
        if not type_map:
            raise _native.Error("a calculator needs elements, and the model names none")
        real = np.array(types) >= 0
        symbols = [type_map[index] for index in types if index >= 0]
        atoms = Atoms(symbols, positions[real], cell=cell, pbc=pbc, calculator=self._calculator)
        known = getattr(self._calculator, "implemented_properties", ())
        forces = np.zeros((len(types), 3))
        forces[real] = atoms.get_forces()
        energy = float(self._calculator.get_potential_energy(atoms))
        virial = atomic = np.zeros(0)
        if all(pbc) and "stress" in known:
            virial = -atoms.get_volume() * np.array(atoms.get_stress(voigt=False), dtype=float)
        if "energies" in known:
            shares = np.zeros(len(types))
            shares[real] = atoms.get_potential_energies()
            # Some leave a constant out of them, and those would fight the total.
            if np.isclose(shares.sum(), energy, rtol=1e-5, atol=1e-4):
                atomic = shares
        if not all(np.isfinite(part).all() for part in (np.array(energy), forces, virial)):
            raise _native.Error("the teacher's energy, forces or stress are not finite")
        return energy, forces, np.ascontiguousarray(virial), atomic
