"""Makes small models with DeePMD-kit's PyTorch back end, in each of its file formats.

Usage: make_torch_fixtures.py [FOLDER]. Their weights and statistics are random. A frozen .pth holds
DeePMD-kit's code, so those are made only for a FOLDER outside the project's fixtures.
"""

import copy
import shutil
import sys
from pathlib import Path
from typing import Any

import fixture_data
import numpy as np
import torch
from deepmd.entrypoints.convert_backend import convert_backend
from deepmd.infer import DeepPot
from deepmd.pt.entrypoints.compress import enable_compression
from deepmd.pt.model.model import get_model
from deepmd.pt.train.wrapper import ModelWrapper
from deepmd.utils.argcheck import model_args

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures/torch"
SE_A = {"type": "se_e2_a", "sel": [30, 24], "rcut": 4.6, "rcut_smth": 0.7, "axis_neuron": 2}
SE_A |= {"neuron": [2, 4]}

RECIPES: dict[str, dict[str, Any]] = {
    "plain": {},
    "protected": {
        "descriptor": SE_A | {"env_protection": 0.4, "resnet_dt": True, "type_one_side": True},
        "fitting_net": {"neuron": [8, 16, 3], "activation_function": "gelu"},
        "pair_exclude_types": [[0, 1]],
    },
    "excluded": {
        "descriptor": SE_A | {"exclude_types": [[1, 1]], "activation_function": "silut:0.2"},
        "atom_exclude_types": [0],
    },
    "params": {
        "fitting_net": {
            "neuron": [5, 5],
            "numb_fparam": 2,
            "numb_aparam": 1,
            "dim_case_embd": 2,
            "atom_ener": [None, -1.0],
        }
    },
    "crowded": {
        "descriptor": {
            "type": "hybrid",
            "list": [SE_A | {"sel": [5, 9]}, SE_A | {"sel": [7, 2], "rcut": 3.5}],
        },
        "pair_exclude_types": [[1, 1]],
    },
    "float32": {
        "descriptor": SE_A | {"precision": "float32"},
        "fitting_net": {"neuron": [5, 5], "precision": "float32"},
    },
}


def write_checkpoint(recipe: dict[str, Any], path: Path, with_distance: bool) -> None:
    options = {
        "type_map": fixture_data.ALLOY,
        "descriptor": SE_A,
        "fitting_net": {"neuron": [5, 5]},
    }
    options = model_args().normalize_value(options | recipe, trim_pattern="_*")
    torch.manual_seed(1)
    model = get_model(copy.deepcopy(options))
    for name, tensor in model.state_dict().items():
        kind = name.rsplit(".", 1)[-1]
        if kind == "mean":
            tensor[:, :, 0] = 0.02 + 0.05 * torch.rand(len(tensor), 1)
        elif kind == "stddev":
            tensor[:] = 0.02 + 0.05 * torch.rand(len(tensor), 1, 1)
            tensor[:, :, 0] *= 1.5
        elif kind in ("out_bias", "out_std", "bias_atom_e", "case_embd") or "param_" in kind:
            tensor[:] = 0.5 + torch.rand(tensor.shape)
    if with_distance:
        model.min_nbor_dist = torch.tensor(1.5, dtype=torch.float64)
    torch.save({"model": ModelWrapper(model, model_params=options).state_dict()}, path)


def write_references(model: Path) -> None:
    potential = DeepPot(str(model), no_jit=True)
    for name, atoms in fixture_data.reference_cases().items():
        if model.parent.name == "crowded" and atoms.pbc.any():
            # In a thin cell, opposite images are equally far, and `sel` must not cut between them.
            atoms = atoms.repeat((1, 1, 2))
            atoms.rattle(0.05, seed=1)
        types = fixture_data.types_of(atoms, fixture_data.ALLOY)
        arrays = fixture_data.geometry([atoms])
        parameters = fixture_data.parameters(1, len(atoms)) if potential.get_dim_fparam() else {}
        box = arrays["box"] if atoms.pbc.any() else None
        results = potential.eval(arrays["coord"], box, types, atomic=True, **parameters)
        labels = dict(zip(["energy", "force", "virial", "atom_ener"], results, strict=False))
        labels["atom_virial"] = np.asarray(results[4])
        folder = model.parent / "reference" / name
        fixture_data.write_system(folder, atoms, fixture_data.ALLOY, arrays | parameters | labels)


def main() -> None:
    frozen = len(sys.argv) > 1
    top = Path(sys.argv[1]) if frozen else FIXTURES
    for name, recipe in RECIPES.items():
        folder = top / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        # DeePMD-kit cannot write YAML for a model that records its least distance.
        write_checkpoint(recipe, folder / "model.pt", with_distance=name != "params")
        write_references(folder / "model.pt")
        suffixes = [".pth"] if frozen else [".dp", ".yaml"] if name == "params" else [".dp"]
        for suffix in suffixes:
            convert_backend(INPUT=str(folder / "model.pt"), OUTPUT=str(folder / f"model{suffix}"))
    if frozen:
        (top / "compressed").mkdir(exist_ok=True)
        compressed = top / "compressed/model.pth"
        enable_compression(str(top / "plain/model.pth"), str(compressed), stride=0.5)
        write_references(compressed)


if __name__ == "__main__":
    main()
