"""Makes DPA-4C models with DeePMD-kit's exportable back end. Their weights are random.

The project's fixtures are the small ones. With --all, a folder gets every size and option.
"""

import argparse
import copy
import itertools
import shutil
from pathlib import Path
from typing import Any

import fixture_data
import torch
from deepmd.dpmodel.utils.serialization import save_dp_model
from deepmd.pt_expt.model.get_model import get_model
from deepmd.pt_expt.train.wrapper import ModelWrapper
from deepmd.utils.argcheck import model_args
from make_torch_fixtures import SCALINGS, write_references

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures/dpa4c"
DESCRIPTOR = {"type": "dpa4c", "rcut": 4.6, "channels": 8, "n_radial": 6, "precision": "float64"}
FITTING = {"neuron": [6, 6], "activation_function": "silu", "precision": "float64"}

SMALL: dict[str, dict[str, Any]] = {
    "plain": {},
    "options": {
        "descriptor": {"lmax": 4, "radial_modes": 2, "basis_type": "gaussian"}
        | {"exclude_types": [[1, 1]]},
        "fitting_net": {"numb_fparam": 2, "numb_aparam": 1, "dim_case_embd": 2},
    },
    "charged": {"descriptor": {"lmax": 3, "add_chg_spin_ebd": True, "default_chg_spin": [-1, 2]}},
}
OTHERS: dict[str, dict[str, Any]] = {
    "excluded": {"pair_exclude_types": [[0, 1]], "atom_exclude_types": [0]},
    "defaults": {
        "descriptor": {"n_radial": 1, "basis_type": "gaussian"},
        "fitting_net": {"numb_fparam": 2, "default_fparam": [0.25, -1.5], "neuron": [3, 6]},
    },
    "float32": {"descriptor": {"precision": "float32"}, "fitting_net": {"precision": "float32"}},
}
for (lmax, basis, modes), channels in zip(
    itertools.product((2, 3, 4), ("bessel", "gaussian"), (0, 2, 4, 8)),
    itertools.cycle((8, 16, 32, 64, 128)),
):
    sizes = {"channels": channels, "lmax": lmax, "basis_type": basis, "radial_modes": modes}
    OTHERS[f"{channels}-{lmax}-{basis}-{modes}"] = {"descriptor": sizes | {"n_radial": 16}}


def make(recipe: dict[str, Any], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    options = {"type_map": fixture_data.ALLOY, **recipe}
    options["descriptor"] = DESCRIPTOR | {"seed": 1} | recipe.get("descriptor", {})
    options["fitting_net"] = FITTING | {"seed": 2} | recipe.get("fitting_net", {})
    options = model_args().normalize_value(options, trim_pattern="_*")
    torch.manual_seed(1)
    model = get_model(copy.deepcopy(options))
    for name, tensor in model.state_dict().items():
        kind = name.rsplit(".", 1)[-1]
        if kind in ("mean", "stddev", "out_bias", "bias_atom_e", "case_embd", *SCALINGS):
            tensor[:] = 0.5 + torch.rand(tensor.shape)
        elif kind == "adam_freqs" or "charge_spin_embedding.network" in name:
            tensor[:] += 0.2 * torch.rand(tensor.shape)
        elif "pair_film" in name:
            tensor[:] *= 4
    state = ModelWrapper(model, model_params=options).state_dict()
    torch.save({"model": state}, folder / "model.pt")
    document = {"model": model.serialize(), "model_def_script": options}
    save_dp_model(str(folder / "model.dp"), document)
    write_references(folder / "model.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    folder = parser.parse_args().all
    for name, recipe in (SMALL | OTHERS if folder else SMALL).items():
        make(recipe, (folder or FIXTURES) / name)


if __name__ == "__main__":
    main()
