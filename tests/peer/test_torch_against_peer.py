"""Frozen PyTorch models, which only DeePMD-kit can make, and .dp files for it to run."""

import json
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
    run(sys.executable, ROOT / "scripts/make_torch_fixtures.py", folder)
    return folder


@pytest.mark.parametrize(
    "name", ["plain", "protected", "excluded", "params", "crowded", "float32", "compressed"]
)
def test_frozen_models(frozen, name):
    flags = ["-m", frozen / name / "model.pth", "-s", frozen / name / "reference", "-a", "--json"]
    errors = json.loads(run(DPSINTER, "test", "--engine", "reference", *flags))["errors"]
    for quantity in ("force", "atomic_energy", "atomic_virial"):
        assert errors[quantity]["max"] < (1e-4 if name == "float32" else 1e-9)


WRITTEN = [f"models/{name}/model.pb" for name in ("plain", "params", "shifted", "excluded", "silu")]
WRITTEN += [f"torch/{name}/model.pt" for name in ("protected", "excluded", "crowded")]
CASES = [(model, ".dp") for model in WRITTEN] + [(WRITTEN[0], ".pb"), (WRITTEN[1], ".pth")]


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
