"""DPA-4C in every size and option, its training, and the way back to DeePMD-kit."""

import json
import shutil
import sys
import zipfile

import numpy as np
import pytest
from test_training_against_peer import DP, DPSINTER, ROOT, forces, prepare, run

FIXTURES = ROOT / "tests/fixtures/dpa4c"
DESCRIPTOR = {"type": "dpa4c", "rcut": 4.5, "channels": 32, "lmax": 3, "radial_modes": 2}
DESCRIPTOR |= {"n_radial": 5, "precision": "float64", "seed": 1}


def largest_error(model, reference, *flags):
    output = run(".", DPSINTER, "test", "-m", model, "-s", reference, "-a", "--json", *flags)
    errors = json.loads(output)["errors"]
    return max(errors[name]["max"] for name in ("force", "atomic_energy", "atomic_virial"))


def test_every_size_and_option(tmp_path):
    run(".", sys.executable, ROOT / "scripts/make_dpa4c_fixtures.py", "--all", tmp_path)
    folders = sorted(tmp_path.iterdir())
    assert len(folders) == 30
    for folder in folders:
        narrow = folder.name == "float32"
        for name, flags, tolerance in (
            ("model.pt", ["--engine", "reference"], 1e-9),
            ("model.dp", ["--precision", "float64"], 1e-6),
            ("model.dp", ["--precision", "float32"], 5e-4),
        ):
            found = largest_error(folder / name, folder / "reference", *flags)
            assert found < (5e-4 if narrow else tolerance), (folder.name, flags)


@pytest.mark.parametrize("name", ["plain", "options"])
def test_deepmd_kit_runs_what_convert_backend_writes(tmp_path, name):
    from deepmd.infer import DeepPot

    run(".", DPSINTER, "convert-backend", FIXTURES / name / "model.pt", tmp_path / "model.dp")
    system = FIXTURES / name / "reference/small-cell"
    data = {path.stem: np.load(path) for path in system.glob("set.000/*.npy")}
    parameters = {key: data[key] for key in ("fparam", "aparam") if key in data}
    types = np.loadtxt(system / "type.raw", dtype=int)
    potential = DeepPot(str(tmp_path / "model.dp"))
    found = potential.eval(data["coord"], data["box"], types, atomic=True, **parameters)
    np.testing.assert_allclose(found[3].ravel(), data["atom_ener"].ravel(), rtol=0, atol=1e-9)


def test_a_frozen_archive(tmp_path):
    shutil.copy(FIXTURES / "plain/model.pt", tmp_path / "model.ckpt.pt")
    run(tmp_path, DP, "--pt-expt", "freeze", "-c", "model.ckpt.pt", "-o", "model.pt2")
    assert "model/extra/model.json" in zipfile.ZipFile(tmp_path / "model.pt2").namelist()
    assert largest_error(tmp_path / "model.pt2", FIXTURES / "plain/reference") < 1e-6


@pytest.mark.parametrize(("optimizer", "tolerance"), [("AdamW", 1e-4), ("HybridMuon", 0.03)])
def test_three_steps_from_its_checkpoint(tmp_path, monkeypatch, optimizer, tolerance):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    theirs, ours = prepare(tmp_path, DESCRIPTOR, {}, {"type": optimizer}, numb_steps=3)
    run(theirs, DP, "--pt-expt", "train", "input.json")
    shutil.copy(theirs / "model.ckpt.pt", tmp_path / "start.pt")
    for folder, program in ((theirs, DP), (ours, DPSINTER)):
        run(folder, program, "--pt-expt", "train", "input.json", "--init-model", "../start.pt")
    start, expected = forces(ours, "../start.pt"), forces(theirs, "model.ckpt.pt")
    assert abs(forces(ours, ".") - expected).max() < tolerance * abs(expected - start).max()
