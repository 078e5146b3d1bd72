"""Makes the module that `dpsinter link-dp` writes into a package with DeePMD-kit's names."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from numpy.typing import ArrayLike

import dpsinter
from dpsinter._frames import Floats
from dpsinter.infer import model_devi

_INFER = ("dipole", "dos", "eval", "polar", "pot", "property", "tensor")
_MODULES = ("calculator", "infer", "infer.model_devi", *(f"infer.deep_{name}" for name in _INFER))


def calc_model_devi(
    coord: ArrayLike,
    box: ArrayLike | None,
    *rest: Any,  # noqa: ANN401
    nopbc: bool | None = None,
    **options: Any,  # noqa: ANN401
) -> Floats:
    """DP-GEN's CALYPSO step calls this in the form of DeePMD-kit 2.1, and needs its seven columns.

    That form is told by `nopbc`. The eighth column of later releases is the energy's deviation.
    """
    table = model_devi.calc_model_devi(coord, None if nopbc else box, *rest, **options)
    return table if nopbc is None else table[:, :7]


class _Finder(MetaPathFinder, Loader):
    """Gives each module under `deepmd` the public names of ours, as it is first imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != "deepmd" or not inner:
            return None
        if inner not in _MODULES:
            raise ModuleNotFoundError(
                f"here deepmd is dpsinter's stand-in, which has no {name}; for DeePMD-kit itself, "
                "take the folder of dpsinter link-dp off PYTHONPATH",
                name=name,
            )
        return ModuleSpec(name, self, is_package=inner == "infer")

    def exec_module(self, module: ModuleType) -> None:
        ours = import_module(module.__name__.replace("deepmd", "dpsinter", 1))
        for name, value in vars(ours).items():
            if not name.startswith("_") and not isinstance(value, ModuleType):
                setattr(module, name, calc_model_devi if name == "calc_model_devi" else value)


def stand_in(package: ModuleType) -> None:
    vars(package).update(
        __path__=[], __version__=dpsinter.__version__, DeepPotential=dpsinter.DeepPotential
    )
    sys.meta_path.insert(0, _Finder())
