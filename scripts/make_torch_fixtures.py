"""Makes small models with DeePMD-kit's PyTorch back end, in each of its file formats.

Their weights and statistics are random. A frozen .pth holds DeePMD-kit's code, so those are made
only with --frozen, in a folder outside the project's fixtures.
"""

import argparse
import contextlib
import copy
import json
import shutil
import tempfile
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

RADIAL = {"type": "se_e2_r", "sel": [30, 24], "rcut": 4.2, "rcut_smth": 0.7, "neuron": [2, 4]}
ANGULAR = RADIAL | {"type": "se_e3", "sel": [12, 10], "rcut": 3.4}
ATTEN = SE_A | {"type": "se_atten", "sel": 44, "attn": 5, "attn_layer": 2, "tebd_dim": 3}
ATTEN_V2 = ATTEN | {"type": "se_atten_v2", "attn_layer": 0, "rcut_smth": 2.4}
SCALINGS = ("fparam_avg", "fparam_inv_std", "aparam_avg", "aparam_inv_std")
EXCLUDED = {"exclude_types": [[0, 1]]}


def hybrid(*parts: dict[str, Any]) -> dict[str, Any]:
    return {"type": "hybrid", "list": list(parts)}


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
    "default-fparam": {
        "fitting_net": {"neuron": [5, 5], "numb_fparam": 2, "default_fparam": [0.25, -1.5]}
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
    "hybrid": {
        "descriptor": hybrid(
            RADIAL | EXCLUDED | {"env_protection": 0.2},
            ANGULAR | {"exclude_types": [[1, 1]], "env_protection": 0.1},
            SE_A,
        )
    },
    "atten": {
        "descriptor": ATTEN | EXCLUDED | {"type_one_side": True, "use_tebd_bias": True},
        "fitting_net": {"neuron": [5, 5], "atom_ener": [-1.0, -2.0]},
    },
    "atten-options": {
        "descriptor": ATTEN
        | {"smooth_type_embedding": True, "normalize": False, "temperature": 0.7, "tebd_dim": 4}
        | {"attn_dotr": False, "concat_output_tebd": False, "env_protection": 0.3, "sel": 20},
        "pair_exclude_types": [[1, 1]],
    },
    "atten-v2": {"descriptor": ATTEN_V2 | EXCLUDED | {"attn_layer": 1, "scaling_factor": 2.0}},
    "atten-hybrid": {
        "descriptor": hybrid(
            ATTEN | {"rcut": 3.5, "sel": 30}, SE_A, ATTEN_V2 | {"type_one_side": True}
        )
    },
    "short-range": {
        "descriptor": ATTEN_V2,
        "use_srtab": "table.txt",
        "smin_alpha": 0.3,
        "sw_rmin": 1.5,
        "sw_rmax": 2.9,
        "pair_exclude_types": [[1, 1]],
    },
}

# One is for DeePMD-kit to compress. Only a frozen model holds the other's electron configurations.
FROZEN_ONLY: dict[str, dict[str, Any]] = {
    "unexcluded": {"descriptor": hybrid(RADIAL, ANGULAR, ATTEN_V2)},
    "electrons": {"descriptor": ATTEN_V2 | {"use_econf_tebd": True}},
}
COMPRESSED = ["plain", "unexcluded", "atten-v2"]


def write_checkpoint(recipe: dict[str, Any], path: Path, with_distance: bool) -> None:
    options = {
        "type_map": fixture_data.ALLOY,
        "descriptor": SE_A,
        "fitting_net": {"neuron": [5, 5]},
    }
    options = model_args().normalize_value(options | recipe, trim_pattern="_*")
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        fixture_data.write_short_range_table(Path("table.txt"))
        model = get_model(copy.deepcopy(options))
    # With a mean, the empty slots of plain se_atten take the type of the frame's first atom.
    centred = '"se_atten"' not in json.dumps(options)
    for name, tensor in model.state_dict().items():
        kind = name.rsplit(".", 1)[-1]
        if kind == "mean" and centred:
            tensor[:, :, 0] = 0.02 + 0.05 * torch.rand(len(tensor), 1)
        elif kind == "stddev":
            tensor[:] = 0.02 + 0.05 * torch.rand(len(tensor), 1, 1)
            tensor[:, :, 0] *= 1.5
        elif kind in ("out_bias", "out_std", "bias_atom_e", "case_embd") or kind in SCALINGS:
            tensor[:] = 0.5 + torch.rand(tensor.shape)
        elif "attn_layer_norm" in name:
            tensor[:] += 0.3 * torch.rand(tensor.shape)
    if with_distance:
        model.min_nbor_dist = torch.tensor(1.5, dtype=torch.float64)
    torch.save({"model": ModelWrapper(model, model_params=options).state_dict()}, path)


def write_references(model: Path) -> None:
    potential = DeepPot(str(model), no_jit=True)
    for name, atoms in fixture_data.reference_cases().items():
        if model.parent.name in ("crowded", "atten-options", "atten-hybrid") and atoms.pbc.any():
            # In a thin cell, opposite images are equally far, and `sel` must not cut between them.
            atoms = atoms.repeat((1, 1, 2))
            atoms.rattle(0.05, seed=1)
        types = fixture_data.types_of(atoms, fixture_data.ALLOY)
        arrays = fixture_data.geometry([atoms])
        needs_parameters = potential.get_dim_aparam() > 0
        parameters = fixture_data.parameters(1, len(atoms)) if needs_parameters else {}
        box = arrays["box"] if atoms.pbc.any() else None
        results = potential.eval(arrays["coord"], box, types, atomic=True, **parameters)
        labels = dict(zip(["energy", "force", "virial", "atom_ener"], results, strict=False))
        labels["atom_virial"] = np.asarray(results[4])
        folder = model.parent / "reference" / name
        fixture_data.write_system(folder, atoms, fixture_data.ALLOY, arrays | parameters | labels)


def make(recipe: dict[str, Any], folder: Path, suffixes: list[str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # DeePMD-kit cannot write YAML for a model that records its least distance.
    write_checkpoint(recipe, folder / "model.pt", with_distance=".yaml" not in suffixes)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        fixture_data.write_short_range_table(Path("table.txt"))
        write_references(folder / "model.pt")
        for suffix in suffixes:
            convert_backend(INPUT=str(folder / "model.pt"), OUTPUT=str(folder / f"model{suffix}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--frozen", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    recipes = RECIPES | (FROZEN_ONLY if arguments.frozen else {})
    for name in arguments.names or recipes:
        if not arguments.frozen:
            make(recipes[name], FIXTURES / name, [".dp", ".yaml"] if name == "params" else [".dp"])
            continue
        folder = arguments.frozen.resolve() / name
        make(recipes[name], folder, [".pth"])
        if name in COMPRESSED:
            compressed = folder.with_name(f"{name}-compressed") / "model.pth"
            compressed.parent.mkdir(exist_ok=True)
            enable_compression(str(folder / "model.pth"), str(compressed), stride=0.5)
            write_references(compressed)


if __name__ == "__main__":
    main()
