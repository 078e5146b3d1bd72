"""The `dpdata.plugins` entry point: `system.predict(model, driver="dpsinter")`."""

from importlib.util import find_spec
from os import PathLike
from typing import Any

from dpdata.driver import Driver

from dpsinter import DeepPot
from dpsinter._elements import match_types, types_by_name


@Driver.register("dpsinter")
class DpsinterDriver(Driver):
    """Labels a system with a model, whose elements are matched by name."""

    def __init__(self, dp: DeepPot | str | PathLike[str]) -> None:
        self.dp = dp if isinstance(dp, DeepPot) else DeepPot(dp)

    def label(self, data: dict[str, Any]) -> dict[str, Any]:
        types = data["atom_types"]
        if names := self.dp.get_type_map():
            types = match_types(types, data["atom_names"], types_by_name(names), self.dp.model_file)
        energies, forces, virials = self.dp.eval(
            data["coords"],
            None if data.get("nopbc") else data["cells"],
            types,
            fparam=data.get("fparam") if self.dp.get_dim_fparam() else None,
            aparam=data.get("aparam") if self.dp.get_dim_aparam() else None,
        )
        virials = virials.reshape(-1, 3, 3)
        return data | {"energies": energies[:, 0], "forces": forces, "virials": virials}


# dpdata's names for DeePMD-kit, of which "dp" is its default driver. Without it they only fail.
if find_spec("deepmd") is None:
    for name in ("dp", "deepmd", "deepmd-kit"):
        Driver.register(name)(DpsinterDriver)
