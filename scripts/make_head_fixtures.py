"""Makes small models of dipoles, polarisabilities, densities of states and properties, a DPLR model
and a multi-task checkpoint, with DeePMD-kit. Their weights are random.

The references are model-labelled: they are DeePMD-kit's own predictions. With --whole, a folder
gets graphs that DeePMD-kit can still run, and frozen .pth files.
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
from ase import Atoms
from deepmd.entrypoints.convert_backend import convert_backend
from deepmd.infer import DeepEval
from deepmd.main import main as dp
from deepmd.pt.model.model import get_model
from deepmd.pt.train.wrapper import ModelWrapper
from deepmd.tf.env import tf
from deepmd.utils.argcheck import model_args
from make_torch_fixtures import SCALINGS

Options = dict[str, Any]

FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures/heads"
ELEMENTS = ["Cu", "Ag", "Au"]
SHAPE = {"rcut": 4.6, "rcut_smth": 0.7, "neuron": [2, 4], "axis_neuron": 2, "seed": 1}
SE_A = SHAPE | {"type": "se_e2_a", "sel": [24, 24, 24]}
ATTEN = SHAPE | {"type": "se_atten_v2", "sel": 44, "attn": 3, "attn_layer": 1}
HYBRID = {"type": "hybrid", "list": [SE_A, SE_A | {"rcut": 3.5, "neuron": [3]}]}
TYPED = {"type_embedding": {"neuron": [3], "seed": 1}}
MODIFIER = {"type": "dipole_charge", "model_name": "centres.pb", "ewald_h": 0.9, "ewald_beta": 0.4}
MODIFIER |= {"model_charge_map": [-4, -5], "sys_charge_map": [3, 1, 5]}


def model(
    kind: str, descriptor: Options = SE_A, more: Options | None = None, **fitting: object
) -> Options:
    net = {"type": kind, "neuron": [5, 5], "seed": 2, **fitting}
    return {"type_map": ELEMENTS, "descriptor": descriptor, "fitting_net": net} | (more or {})


GRAPHS = {
    "dipole": model("dipole", sel_type=[0, 2]),
    "dipole-hybrid": model("dipole", HYBRID, sel_type=[1]),
    "polar": model("polar", SE_A | {"type_one_side": True}, sel_type=[0, 2], scale=[2.0, 3.0, 0.5]),
    "polar-full": model("polar", fit_diag=False),
    "polar-atten": model("polar", ATTEN, TYPED, sel_type=[1, 2], scale=[2.0, 3.0, 0.5]),
    "dos": model("dos", numb_dos=4),
    "dplr": model("ener", more={"modifier": MODIFIER}),
}
CHECKPOINTS = {
    "torch-dipole": model("dipole", ATTEN, {"atom_exclude_types": [1]}),
    "torch-polar": model("polar", HYBRID, scale=[2.0, 3.0, 0.5]),
    "torch-polar-full": model("polar", more={"atom_exclude_types": [0]}, fit_diag=False),
    "torch-dos": model("dos", ATTEN, numb_dos=4),
    "torch-property": model("property", property_name="gap", task_dim=2, intensive=True),
}
TASKS = {
    "alloy": model("ener", ATTEN, {"model_branch_alias": ["metal"]}),
    "wannier": model("dipole", ATTEN),
}
LABELS = {"dipole": "dipole", "polar": "polarizability", "dos": "dos", "property": "gap"}


def crystal(seed: int) -> Atoms:
    random = np.random.default_rng(seed)
    atoms = fixture_data.distorted(fixture_data.alloy((2, 2, 1), True, random), random, 0.15, 0.04)
    atoms.symbols[random.permutation(len(atoms))[:4]] = "Au"
    return atoms


def write_reference(path: Path, kind: str, folder: Path, head: str | None = None) -> None:
    atoms = crystal(1)
    arrays = fixture_data.geometry([atoms])
    inputs = arrays["coord"], arrays["box"], fixture_data.types_of(atoms, ELEMENTS)
    loaded = DeepEval(str(path), **({} if path.suffix == ".pb" else {"no_jit": True, "head": head}))
    if kind == "ener":
        arrays |= dict(zip(("energy", "force", "virial"), loaded.eval(*inputs), strict=True))
    elif kind in ("dos", "property"):
        names = LABELS[kind], f"atom_{LABELS[kind]}"
        arrays |= dict(zip(names, loaded.eval(*inputs, atomic=True), strict=True))
    else:
        atomic = loaded.eval(*inputs)
        arrays |= {LABELS[kind]: atomic.sum(axis=1), f"atomic_{LABELS[kind]}": atomic}
        if path.suffix == ".pb":
            _, arrays["value_force"], arrays["value_virial"] = loaded.eval_full(*inputs)
    fixture_data.write_system(folder, atoms, ELEMENTS, arrays)


def train_graph(options: Options, output: str) -> tf.GraphDef:
    kind = options["fitting_net"]["type"]
    atoms, random = crystal(2), np.random.default_rng(1)
    widths = {"energy": 1, "force": 48, "dipole": 3, "polarizability": 9, "dos": 4, "atom_dos": 64}
    labels = {name: random.normal(1, 1, (1, width)) for name, width in widths.items()}
    shutil.rmtree("data", ignore_errors=True)
    fixture_data.write_system(
        Path("data"), atoms, ELEMENTS, fixture_data.geometry([atoms]) | labels
    )
    tensor = {"type": "tensor", "pref": 1, "pref_atomic": 0}
    script = {
        "model": options,
        "learning_rate": {"start_lr": 1e-3, "stop_lr": 1e-4},
        "loss": {"type": kind} if kind in ("ener", "dos") else tensor,
        "training": {"training_data": {"systems": ["data"], "batch_size": 1}, "numb_steps": 2},
    }
    Path("input.json").write_text(json.dumps(script))
    for words in (["train", "input.json", "--skip-neighbor-stat"], ["freeze", "-o", output]):
        tf.reset_default_graph()
        dp([*words, "-v", "ERROR"])
    tf.reset_default_graph()
    return tf.GraphDef.FromString(Path(output).read_bytes())


def make_graph(options: Options, folder: Path, whole: bool) -> None:
    kind = options["fitting_net"]["type"]
    if "modifier" in options:
        train_graph(GRAPHS["dipole"], "centres.pb")
    graph = train_graph(options, "model.pb")
    write_reference(Path("model.pb"), kind, folder / "reference")
    outputs = ("o_energy", "o_dipole", "o_polar", "o_atom_dos")
    kept = [
        node.name
        for node in graph.node
        if node.name.split("/")[-1] in outputs or (node.op == "Const" and "_attr/" in node.name)
    ]
    small = graph if whole else tf.graph_util.extract_sub_graph(graph, kept)
    (folder / "model.pb").write_bytes(small.SerializeToString())


def random_model(options: Options) -> torch.nn.Module:
    made = get_model(copy.deepcopy(options))
    for name, tensor in made.state_dict().items():
        kind = name.rsplit(".", 1)[-1]
        if kind == "stddev":
            tensor[:] = 0.02 + 0.05 * torch.rand(len(tensor), 1, 1)
        elif kind in ("out_bias", "out_std", *SCALINGS):
            tensor[:] = 0.5 + torch.rand(tensor.shape)
    return made


def normalized(options: Options) -> Options:
    return model_args().normalize_value(options, trim_pattern="_*")


def make_checkpoint(options: Options, folder: Path, whole: bool) -> None:
    options, path = normalized(options), folder / "model.pt"
    wrapper = ModelWrapper(random_model(options), model_params=options)
    torch.save({"model": wrapper.state_dict()}, path)
    write_reference(path, options["fitting_net"]["type"], folder / "reference")
    for suffix in [".dp", *([".pth"] if whole else [])]:
        convert_backend(INPUT=str(path), OUTPUT=str(path.with_suffix(suffix)))


def make_multi_task(folder: Path) -> None:
    tasks, path = {name: normalized(one) for name, one in TASKS.items()}, folder / "model.pt"
    models = {name: random_model(options) for name, options in tasks.items()}
    torch.save(
        {"model": ModelWrapper(models, model_params={"model_dict": tasks}).state_dict()}, path
    )
    for name, options in tasks.items():
        write_reference(path, options["fitting_net"]["type"], folder / name, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--whole", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    for name in arguments.names or [*GRAPHS, *CHECKPOINTS, "multi-task"]:
        folder = (arguments.whole or FIXTURES).resolve() / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        torch.manual_seed(1)
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            if name in GRAPHS:
                make_graph(GRAPHS[name], folder, arguments.whole is not None)
            elif name in CHECKPOINTS:
                make_checkpoint(CHECKPOINTS[name], folder, arguments.whole is not None)
            else:
                make_multi_task(folder)


if __name__ == "__main__":
    main()
