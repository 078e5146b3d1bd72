"""Frozen PyTorch models, which only DeePMD-kit can make, and .dp files for it to run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
DPSINTER = ROOT / "build/bin/dpsinter"
FIXTURES = ROOT / "tests/fixtures"


def run(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    run(sys.executable, ROOT / "scripts/make_torch_fixtures.py", "--frozen", folder)
    return folder


FROZEN = [path.name for path in sorted((FIXTURES / "torch").iterdir())]
FROZEN += ["electrons", "plain-compressed", "unexcluded-compressed", "atten-v2-compressed"]


@pytest.mark.parametrize("name", FROZEN)
def test_frozen_models(frozen, name):
    flags = ["-m", frozen / name / "model.pth", "-s", frozen / name / "reference", "-a", "--json"]
    errors = json.loads(run(DPSINTER, "test", "--engine", "reference", *flags))["errors"]
    for quantity in ("force", "atomic_energy", "atomic_virial"):
        assert errors[quantity]["max"] < (1e-4 if name == "float32" else 1e-9)


def early_checkpoint(path, **settings):
    """Saves the model `atten-options` under the names of March 2024, with more in its script."""
    import torch
    from deepmd.pt.model.model import get_model
    from deepmd.pt.train.wrapper import ModelWrapper

    state = torch.load(FIXTURES / "torch/atten-options/model.pt")["model"]
    script = state["_extra_state"]["model_params"]
    wrapper = ModelWrapper(get_model(script))
    wrapper.load_state_dict(state)
    table = wrapper.model["Default"].get_descriptor().type_embedding(torch.arange(3))
    early = {"model.Default.descriptor.type_embedding.embedding.weight": table.detach()}
    for name, value in state.items():
        name = name.replace("atomic_model.", "").replace("norm.matrix", "norm.weight")
        name = re.sub(r"(se_atten.filter_layers)._?networks.0.layers", r"\1.0.deep_layers", name)
        if "type_embedding" not in name:
            early[name] = value
    script["descriptor"] |= settings
    torch.save({"model": early}, path)
    return path


def test_an_early_checkpoint_gives_the_same_numbers(tmp_path):
    ignored = {"type_one_side": True, "activation_function": "gelu", "exclude_types": [[0, 1]]}
    model = early_checkpoint(tmp_path / "model.pt", smooth_type_embedding=False, **ignored)
    flags = ["-m", model, "-s", FIXTURES / "torch/atten-options/reference", "-a", "--json"]
    errors = json.loads(run(DPSINTER, "test", "--engine", "reference", *flags))["errors"]
    for quantity in ("force", "atomic_energy", "atomic_virial"):
        assert errors[quantity]["max"] < 1e-9


@pytest.mark.parametrize(("key", "value"), [("post_ln", False), ("tebd_input_mode", "dot")])
def test_an_early_option_is_refused_by_name(tmp_path, key, value):
    model = early_checkpoint(tmp_path / "model.pt", **{key: value})
    words = [DPSINTER, "convert-backend", model, tmp_path / "model.dps"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(f"{key}.* is not supported", done.stderr)


WRITTEN = [f"models/{name}/model.pb" for name in ("plain", "params", "shifted", "excluded", "silu")]
WRITTEN += [f"torch/{name}/model.pt" for name in ("protected", "excluded", "crowded")]
WRITTEN += [f"models/{name}/model.pb" for name in ("radial-one-side", "typed", "atten-plain")]
WRITTEN += [f"torch/{name}/model.pt" for name in ("hybrid", "atten", "atten-options", "atten-v2")]
WRITTEN += ["torch/short-range/model.pt", "torch/default-fparam/model.pt"]
CASES = [(model, ".dp") for model in WRITTEN] + [(WRITTEN[0], ".pb"), (WRITTEN[1], ".pth")]
CASES += [(WRITTEN[-1], ".pth")]


@pytest.mark.parametrize(("model", "suffix"), CASES)
def test_deepmd_kit_runs_what_convert_backend_writes(tmp_path, model, suffix):
    from deepmd.entrypoints.convert_backend import convert_backend
    from deepmd.infer import DeepPot

    run(DPSINTER, "convert-backend", FIXTURES / model, tmp_path / "model.dp")
    if suffix != ".dp":
        convert_backend(INPUT=str(tmp_path / "model.dp"), OUTPUT=str(tmp_path / f"model{suffix}"))
    system = (FIXTURES / model).parent / "reference/small-cell"
    data = {path.stem: np.load(path) for path in system.glob("set.000/*.npy")}
    parameters = {key: data[key] for key in ("fparam", "aparam") if key in data}
    types = np.loadtxt(system / "type.raw", dtype=int)
    potential = DeepPot(str(tmp_path / f"model{suffix}"))
    found = potential.eval(data["coord"], data["box"], types, atomic=True, **parameters)
    np.testing.assert_allclose(found[3].ravel(), data["atom_ener"].ravel(), rtol=0, atol=1e-6)
    if suffix != ".dp":  # DeePMD-kit computes no forces from a .dp file itself.
        np.testing.assert_allclose(found[1].ravel(), data["force"].ravel(), rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["plain", "hybrid"])
def test_deepmd_kit_runs_what_transfer_writes(tmp_path, name):
    from deepmd.infer import DeepPot
    from tensorflow.core.framework.graph_pb2 import GraphDef

    old, raw = FIXTURES / f"models/{name}/model.pb", tmp_path / "raw.pb"
    graph = GraphDef.FromString(old.read_bytes())
    learnt = ("matrix", "bias", "idt", "t_avg", "t_std", "t_bias_atom_e")
    for node in graph.node:
        if node.op == "Const" and node.name.split("/")[-1].startswith(learnt):
            tensor = node.attr["value"].tensor
            tensor.tensor_content = (np.frombuffer(tensor.tensor_content) * 1.5).tobytes()
    raw.write_bytes(graph.SerializeToString())
    run(DPSINTER, "convert-backend", old, tmp_path / "old.dps")
    run(DPSINTER, "transfer", "-O", tmp_path / "old.dps", "-r", raw, "-o", tmp_path / "new.pb")

    written = GraphDef.FromString((tmp_path / "new.pb").read_bytes())
    for before, after in zip(graph.node, written.node, strict=True):
        assert before == after or before.name.split("/")[-1].startswith((*learnt, "t_out", "t_tab"))
    system = old.parent / "reference/small-cell"
    data = {path.stem: np.load(path) for path in system.glob("set.000/*.npy")}
    inputs = data["coord"], data["box"], np.loadtxt(system / "type.raw", dtype=int)
    assert abs(DeepPot(str(raw)).eval(*inputs)[0].item() - data["energy"].item()) > 0.01
    found = DeepPot(str(tmp_path / "new.pb")).eval(*inputs)
    for value, label in zip(found, ("energy", "force", "virial"), strict=True):
        np.testing.assert_allclose(value.ravel(), data[label].ravel(), rtol=0, atol=1e-9)


def test_the_electron_configuration_of_every_element(tmp_path):
    """A checkpoint does not hold them, so dpsinter works them out."""
    import torch
    from ase.data import chemical_symbols
    from deepmd.infer import DeepPot
    from deepmd.pt.model.model import get_model
    from deepmd.pt.train.wrapper import ModelWrapper

    names = chemical_symbols[1:119]
    descriptor = {"type": "se_atten_v2", "sel": 4, "rcut": 4.0, "rcut_smth": 1.0, "attn_layer": 0}
    descriptor |= {"neuron": [2, 4], "axis_neuron": 2, "use_econf_tebd": True}
    options = {"type_map": names, "descriptor": descriptor, "fitting_net": {"neuron": [5]}}
    wrapper = ModelWrapper(get_model(options), model_params=options)
    torch.save({"model": wrapper.state_dict()}, tmp_path / "model.pt")
    positions = np.arange(118)[:, None] * [3.0, 0, 0]
    lines = [f"{name} {x} 0 0" for name, x in zip(names, positions[:, 0], strict=True)]
    (tmp_path / "row.xyz").write_text("\n".join(["118", "", *lines, ""]))
    flags = ["-m", tmp_path / "model.pt", "-s", tmp_path / "row.xyz", "-a", "-d", tmp_path / "out"]
    run(DPSINTER, "test", "--engine", "reference", *flags)
    potential = DeepPot(str(tmp_path / "model.pt"), no_jit=True)
    expected = potential.eval(positions[None], None, np.arange(118), atomic=True)[3].ravel()
    found = np.loadtxt(tmp_path / "out.ae.out")[:, 1]
    assert [n for n, a, b in zip(names, found, expected, strict=True) if abs(a - b) > 1e-9] == []
