"""The `dpdata.plugins` entry point: `system.predict(model, driver="dpsinter")`."""

from importlib.util import find_spec
from os import PathLike
from typing import Any

import numpy as np
from dpdata.driver import Driver

from dpsinter import DeepPot, Error


@Driver.register("dpsinter")
class DpsinterDriver(Driver):
    """Labels a system with a model, whose elements are matched by name."""

    def __init__(self, dp: DeepPot | str | PathLike[str]) -> None:
        self.dp = dp if isinstance(dp, DeepPot) else DeepPot(dp)

    def label(self, data: dict[str, Any]) -> dict[str, Any]:
        types = np.array(data["atom_types"])
        if names := self.dp.get_type_map():
            for number in np.unique(data["atom_types"]):
                element = data["atom_names"][number]
                if names.count(element) != 1:
                    raise Error(f"{self.dp.model_file}: its type map does not have {element} once")
                types[np.equal(data["atom_types"], number)] = names.index(element)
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
