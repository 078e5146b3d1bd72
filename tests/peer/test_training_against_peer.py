"""DeePMD-kit and dpsinter train one model on one frame, side by side."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
DPSINTER = ROOT / "build/bin/dpsinter"
DP = Path(sys.executable).with_name("dp")

SMALL = {"rcut": 4.5, "rcut_smth": 1.0, "neuron": [4, 8], "precision": "float64", "seed": 1}
PLAIN = SMALL | {"type": "se_e2_a", "sel": [20, 20], "axis_neuron": 3}
HYBRID = {"type": "hybrid", "list": [PLAIN, SMALL | {"type": "se_e3", "sel": [20, 20]}]}
ATTEN = SMALL | {"type": "se_atten_v2", "sel": 40, "axis_neuron": 3, "attn": 6, "attn_layer": 1}
WEIGHTED = {"enable_atom_ener_coeff": True, "numb_generalized_coord": 2}
WEIGHTED |= {"start_pref_gf": 30.0, "limit_pref_gf": 2.0}


def run(folder, *command):
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def prepare(folder, descriptor, loss, optimizer=(), **training):
    shutil.copytree(ROOT / "tests/fixtures/models/plain/reference/small-cell", folder / "data")
    atoms, random = len(np.loadtxt(folder / "data/type.raw")), np.random.default_rng(1)
    np.save(folder / "data/set.000/atom_ener_coeff.npy", random.normal(size=(1, atoms)))
    np.save(folder / "data/set.000/drdq.npy", random.normal(size=(1, atoms * 3 * 2)))
    np.save(folder / "data/set.000/atom_pref.npy", random.uniform(size=(1, atoms)))
    prefactors = {"start_pref_v": 0.1, "limit_pref_v": 2, "start_pref_ae": 0.5, "limit_pref_ae": 3}
    fitting = {"neuron": [9, 9], "precision": "float64", "seed": 2}
    script = {
        "model": {"type_map": ["Cu", "Ag"], "descriptor": descriptor, "fitting_net": fitting},
        "learning_rate": {"start_lr": 0.01, "stop_lr": 1e-4, "decay_steps": 2},
        "loss": prefactors | loss,
        "training": {"training_data": {"systems": "../data", "batch_size": 1}, "numb_steps": 6},
    }
    script["training"] |= {"disp_freq": 1, "save_freq": 3, "max_ckpt_keep": 9} | training
    script["optimizer"] = dict(optimizer)
    for name in ("theirs", "ours"):
        (folder / name).mkdir()
        (folder / name / "input.json").write_text(json.dumps(script))
    return folder / "theirs", folder / "ours"


def forces(folder, model):
    run(
        folder, DPSINTER, "test", "-m", model, "-s", "../data", "-d", "out", "--engine", "reference"
    )
    return np.loadtxt(folder / "out.f.out")[:, 3:]


@pytest.mark.parametrize(
    ("descriptor", "loss"),
    [
        (PLAIN, {}),
        (HYBRID, {"relative_f": 0.3}),
        (PLAIN, {"use_huber": True, "huber_delta": 0.5}),
        (PLAIN, WEIGHTED),
    ],
    ids=["plain", "hybrid", "huber", "weighted"],
)
def test_six_steps_from_the_same_weights(tmp_path, descriptor, loss):
    theirs, ours = prepare(tmp_path, descriptor, loss)
    run(theirs, DP, "--tf", "train", "input.json")
    run(theirs, DP, "--tf", "freeze", "-o", "start.pb")
    run(theirs, DP, "--tf", "train", "input.json", "--init-frz-model", "start.pb")
    run(ours, DPSINTER, "train", "input.json", "--init-frz-model", "../theirs/start.pb")
    expected, found = (np.genfromtxt(side / "lcurve.out", names=True) for side in (theirs, ours))
    assert found.dtype.names == expected.dtype.names
    for name in expected.dtype.names:
        np.testing.assert_allclose(found[name], expected[name], rtol=0.011, err_msg=name)
    run(ours, DPSINTER, "freeze", "-c", theirs, "-o", "theirs.dps")
    assert abs(forces(ours, "theirs.dps") - forces(theirs, "start.pb")).max() > 1e-3
    np.testing.assert_allclose(forces(ours, "."), forces(ours, "theirs.dps"), rtol=0, atol=1e-6)


PF = {"start_pref_pf": 700.0, "limit_pref_pf": 5.0}
MUON = {"type": "HybridMuon", "weight_decay": 0.5}


def repeat_atom_pref_for(folder):
    """DeePMD-kit 3.2.0's PyTorch loader fails unless each atom's weight is there for x, y and z."""
    path = shutil.copytree(folder.parent / "data", folder / "data") / "set.000/atom_pref.npy"
    np.save(path, np.load(path).repeat(3, axis=1))
    script = json.loads((folder / "input.json").read_text())
    script["training"]["training_data"]["systems"] = "data"
    (folder / "input.json").write_text(json.dumps(script))


# DeePMD-kit's Muon orthogonalises in 16 bits, so its steps are that much off the exact ones.
@pytest.mark.parametrize(
    ("loss", "optimizer", "tolerance"),
    [
        (
            {"loss_func": "mae", "relative_f": 0.3} | PF,
            {"type": "AdamW", "weight_decay": 0.5},
            1e-5,
        ),
        ({"loss_func": "mae", "f_use_norm": True}, {"type": "AdamW"}, 1e-5),
        ({"use_huber": True, "huber_delta": 0.1, "f_use_norm": True}, {"type": "AdamW"}, 1e-5),
        (PF, {"weight_decay": 0.5}, 1e-3),
        ({}, MUON, 0.03),
        ({}, MUON | {"enable_gram": False, "magma_muon": False, "lr_adjust": 3.0}, 0.03),
    ],
    ids=["mae", "norm", "huber-norm", "pf", "muon", "muon-plain"],
)
def test_six_steps_beside_pytorch(tmp_path, monkeypatch, loss, optimizer, tolerance):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    theirs, ours = prepare(tmp_path, PLAIN, loss, optimizer, enable_ema=True, ema_decay=0.7)
    repeat_atom_pref_for(theirs)
    run(ours, DPSINTER, "train", "input.json")
    run(ours, DPSINTER, "convert-backend", "model.ckpt-3.dps", "../start.dp")
    run(theirs, DP, "convert-backend", "../start.dp", "../start.pth")
    run(theirs, DP, "--pt", "train", "input.json", "--init-frz-model", "../start.pth")
    run(ours, DPSINTER, "--pt", "train", "input.json", "--init-frz-model", "../start.pth")
    start = forces(ours, "../start.pth")
    for prefix in ("model", "model_ema"):
        expected = forces(theirs, f"{prefix}.ckpt.pt")
        found = forces(ours, f"{prefix}.ckpt.dps")
        assert abs(found - expected).max() < tolerance * abs(expected - start).max()

    # PyTorch's row for a step has the loss that it found before that update.
    expected, found = (np.genfromtxt(side / "lcurve.out", names=True)[0] for side in (theirs, ours))
    assert set(found.dtype.names) == set(expected.dtype.names)
    for name in set(expected.dtype.names) - {"step"}:
        assert found[name] == pytest.approx(expected[name], rel=0.011), name


def test_the_loss_of_an_attention_model_and_a_restart_from_pytorch(tmp_path):
    theirs, ours = prepare(tmp_path, ATTEN, {})
    run(theirs, DP, "--pt", "train", "input.json")
    shutil.copy(theirs / "model.ckpt-3.pt", ours / "best.pt")
    run(ours, DPSINTER, "train", "input.json", "--restart", "best.pt")
    assert list(np.loadtxt(ours / "lcurve.out")[:, 0]) == [4, 5, 6]

    # PyTorch's row for step 4 has the loss that it found after three updates.
    expected = np.genfromtxt(theirs / "lcurve.out", names=True)[3]
    run(ours, DPSINTER, "train", "input.json", "--init-model", "best.pt")
    found = np.genfromtxt(ours / "lcurve.out", names=True)[0]
    for name in ("rmse_e_trn", "rmse_f_trn", "rmse_v_trn", "rmse_ae_trn"):
        assert found[name] == pytest.approx(expected[name], rel=0.011)


def test_a_fine_tune_takes_the_exclusions_and_the_cutoff_of_the_input(tmp_path):
    theirs, ours = prepare(tmp_path, ATTEN, {})
    run(theirs, DP, "--pt", "train", "input.json")
    shutil.copy(theirs / "model.ckpt-6.pt", tmp_path / "start.pt")
    script = json.loads((theirs / "input.json").read_text())
    script["model"]["descriptor"] |= {"rcut_smth": 2.0, "exclude_types": [[1, 1]]}
    script["model"] |= {"pair_exclude_types": [[0, 0]]}
    script["learning_rate"] = {"start_lr": 1e-12, "stop_lr": 1e-12}
    for folder, program in ((theirs, DP), (ours, DPSINTER)):
        (folder / "input.json").write_text(json.dumps(script))
        run(folder, program, "--pt", "train", "input.json", "--finetune", "../start.pt")
    expected = forces(theirs, "model.ckpt.pt")
    assert abs(expected - forces(ours, "../start.pt")).max() > 1e-3
    np.testing.assert_allclose(forces(ours, "."), expected, rtol=0, atol=1e-7)
