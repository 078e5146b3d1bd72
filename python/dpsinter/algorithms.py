"""Methods of compression of your own, for the `recipe` of `dpsinter.compress`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dpsinter import _native

__all__ = ["Algorithm", "Arrays", "Callback", "Frame", "Loss", "Model"]

_Floats = NDArray[np.float64]


class Arrays(Mapping[str, _Floats]):
    """Arrays by name. Reading gives a read-only copy, so assign to change one."""

    def __init__(self, native: _native.ModelArrays | _native.LearnerArrays) -> None:
        self._native = native

    def __getitem__(self, name: str) -> _Floats:
        if name not in self._native.names():
            raise KeyError(name)
        values = self._native.get(name)
        values.flags.writeable = False
        return values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self._native.set(name, np.ascontiguousarray(values, dtype=np.float64))

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.names())

    def __len__(self) -> int:
        return len(self._native.names())


class Model(Arrays):
    """A model's arrays, such as `fitting.0.layer.1.weight`. Their shapes may change together."""

    def __init__(self, native: _native.ModelArrays) -> None:
        super().__init__(native)
        self.type_map: list[str] = native.type_map


class Frame(NamedTuple):
    """One frame for calibration, in Å. The types are the model's."""

    coords: _Floats
    atom_types: NDArray[np.int64]
    cell: _Floats
    pbc: tuple[bool, ...]


@dataclass
class Loss:
    """The weights of the mean squared errors, and terms of the model's weights alone.

    A penalty takes the weights, and returns its gradient for those that it depends on.
    """

    energy: float
    atomic_energy: float
    force: float
    virial: float
    penalties: list[Callable[[Arrays], Mapping[str, ArrayLike]]] = field(default_factory=list)


class Callback:
    """Work during training. It may assign to `weights`, which lasts only for the call."""

    def on_start(self, weights: Arrays, steps: int) -> None:
        """Before the first step."""

    def on_step(self, weights: Arrays, step: int, steps: int) -> None:
        """After the update number `step`, which counts from 1."""

    def state(self) -> Mapping[str, _Floats]:
        """What `convert` gets as its checkpoint."""
        return {}


class Algorithm:
    """A method of compression. Only `apply` is required. With `loss` or `callbacks`, it trains."""

    def apply(self, model: Model, calibration: Sequence[Frame]) -> Model:
        """Returns the model to train or to use. With no data there are no frames."""
        raise NotImplementedError(f"{type(self).__name__} must define apply")

    def loss(self, loss: Loss) -> None:
        """Changes the training loss."""

    def callbacks(self) -> Sequence[Callback]:
        return ()

    def convert(
        self,
        model: Model,
        checkpoint: Mapping[str, _Floats] | None,
        target: Literal["native", "fake-quant", "ascend"],
    ) -> Model:
        """Returns the model to deploy. Without training there is no checkpoint."""
        return model
