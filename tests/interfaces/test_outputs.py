"""Dipoles, polarisabilities, other values, DPLR and heads, in Python and in the commands."""

import json
import pickle
import shutil

import numpy as np
import pytest
from outputs import DIPOLE, DPLR, HEADS, MULTI_TASK, reference, ternary, write_frames
from support import BIN, PLAIN, ROOT, close, edited_model, run

import dpsinter
from dpsinter.calculator import DP
from dpsinter.infer import DeepDipole, DeepDOS, DeepEval, DeepPolar, DeepPot, DeepProperty
from dpsinter.infer.deep_polar import DeepGlobalPolar

TENSORS = sorted(path for kind in ("dipole", "polar") for path in HEADS.glob(f"*{kind}*/model.*"))
LISTS = sorted(path for kind in ("dos", "property") for path in HEADS.glob(f"*{kind}/model.*"))


def command(*words, **options):
    return run(BIN / "dpsinter", *words, **options).stdout


def name_of(path):
    return f"{path.parent.name}{path.suffix}"


def atomic_values(model, inputs):
    found = DeepEval(model).eval(*inputs, atomic=True)
    return found[1] if isinstance(found, tuple) else found


@pytest.mark.parametrize("path", TENSORS, ids=name_of)
@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_tensors_and_their_derivatives_are_deepmd_kits(path, engine):
    inputs, expected = reference(path.parent / "reference")
    model = DeepEval(path, engine=engine)
    label, kind = ("dipole", DeepDipole) if "dipole" in expected else ("polarizability", DeepPolar)
    assert type(model) is kind
    close(model.eval(*inputs).reshape(1, -1), expected[f"atomic_{label}"])
    close(model.eval(*inputs, atomic=False), expected[label])
    values, forces, virials, _, atomic_virials = model.eval_full(*inputs, atomic=True)
    close(values, expected[label])
    close(atomic_virials.sum(axis=2), virials)
    if "value_force" in expected:
        close(forces.reshape(1, -1), expected["value_force"], 1e-7)
        close(virials.reshape(1, -1), expected["value_virial"], 1e-7)


@pytest.mark.parametrize("path", LISTS, ids=name_of)
def test_lists_are_deepmd_kits(path):
    inputs, expected = reference(path.parent / "reference")
    model = pickle.loads(pickle.dumps(DeepEval(path)))
    label, kind = ("dos", DeepDOS) if "dos" in expected else (model.get_var_name(), DeepProperty)
    assert type(model) is kind
    close(*model.eval(*inputs), expected[label])
    close(model.eval(*inputs, atomic=True)[1].reshape(1, -1), expected[f"atom_{label}"])


def test_the_global_class_sums_by_default():
    inputs, expected = reference(HEADS / "polar/reference")
    model = DeepGlobalPolar(HEADS / "polar/model.pb")
    close(model.eval(*inputs), expected["polarizability"])
    assert model.get_sel_type() == [0, 2]


@pytest.mark.parametrize("name", ["dipole", "polar"])
def test_a_stored_file_still_gives_its_values(name):
    inputs, _ = reference(HEADS / name / "reference")
    stored = ROOT / f"tests/fixtures/dps/version-2/{name}.dps"
    close(atomic_values(stored, inputs), atomic_values(HEADS / name / "model.pb", inputs))


def test_asking_for_another_output_says_what_there_is(tmp_path):
    with pytest.raises(dpsinter.Error, match="gives a dipole.*use DeepDipole"):
        DP(DIPOLE)
    with pytest.raises(dpsinter.Error, match="gives an energy.*use DeepPot"):
        DeepPolar(PLAIN)
    data = DIPOLE.parent / "reference"
    for words, cause in [
        (["model-devi", "-m", DIPOLE, DIPOLE, "-s", data], "gives a dipole"),
        (["export", "-m", DIPOLE, "-o", "out.onnx"], "gives a dipole"),
        (["compress", "-i", DIPOLE, "--data", data, "--max-force-error", 1], "is --max-error"),
        (["compress", "-i", DPLR, "--data", data, "--max-error", 1, "--retrain"], "an energy"),
    ]:
        assert cause in command(*words, cwd=tmp_path, check=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", [p for p in TENSORS + LISTS if p.suffix != ".dp"], ids=name_of)
def test_compressing_and_converting_keep_the_values(tmp_path, path):
    inputs, _ = reference(path.parent / "reference")
    expected = atomic_values(path, inputs)
    report = dpsinter.compress(path, tmp_path / "fast.dps")
    assert report["after"]["errors"]["atomic_values"]["rmse"] < 1e-4 * report["rms_value"]
    close(atomic_values(tmp_path / "fast.dps", inputs), expected, 2e-4 * np.abs(expected).max())
    if path.parent.name != "polar-atten":  # Its net takes a type embedding of the graph's own.
        command("convert-backend", path, tmp_path / "model.dp")
        close(atomic_values(tmp_path / "model.dp", inputs), expected, 1e-6)


@pytest.mark.parametrize("name", ["dipole", "polar", "dos"])
def test_transfer_puts_the_weights_into_a_graph(tmp_path, name):
    inputs, _ = reference(HEADS / name / "reference")
    graph, old, new = HEADS / name / "model.pb", tmp_path / "old.dps", tmp_path / "new.pb"

    class Shrink(dpsinter.Algorithm):
        def apply(self, model, frames):
            for key in model:
                if key.startswith("fitting.") and key.endswith("weight"):
                    model[key] = 0.9 * model[key]
            return model

    dpsinter.compress(graph, old, recipe=[Shrink()], precision="float64", allow_large_error=True)
    command("transfer", "-O", old, "-r", graph, "-o", new)
    close(atomic_values(new, inputs), atomic_values(old, inputs), 1e-6)
    assert np.abs(atomic_values(new, inputs) - atomic_values(graph, inputs)).max() > 1e-3


def test_the_files_of_test_are_those_of_dp(tmp_path):
    data = shutil.copytree(DIPOLE.parent / "reference", tmp_path / "data")
    (_, _, types), arrays = reference(data)
    # Only the selected atoms have rows here, as in the data of DeePMD-kit's graphs.
    selected = arrays["atomic_dipole"].reshape(-1, 3)[types != 1].reshape(1, -1)
    np.save(data / "set.000/atomic_dipole.npy", selected + 0.5)
    output = command("test", "-m", DIPOLE, "-s", data, "-a", "-d", tmp_path / "found")
    assert "Dipole  RMSE       : 5.000000e-01" in output
    close(np.loadtxt(tmp_path / "found.out"), np.append(selected + 0.5, selected))
    assert "data_x1 data_y1 data_z1 data_x2" in (tmp_path / "found.out").read_text()
    assert "Dipole  RMSE/sqrtN" in command("test", "-m", DIPOLE, "-s", data)
    np.save(data / "set.000/atomic_dipole.npy", selected[:, 3:])
    refusal = command("test", "-m", DIPOLE, "-s", data, check=False)
    assert f"{data}: atomic_dipole has {selected.size - 3} values" in refusal

    folder = HEADS / "dos"
    command("test", "-m", folder / "model.pb", "-s", folder / "reference", "-d", tmp_path / "d")
    close(
        np.loadtxt(tmp_path / "d.dos.out.0").T, [reference(folder / "reference")[1]["dos"][0]] * 2
    )


@pytest.mark.parametrize("name", ["dipole-hybrid", "polar", "polar-full"])
def test_a_change_of_basis_keeps_a_tensor(tmp_path, name):
    """The last of the four channels adds little, and the other axis cannot be lost."""
    model, data = HEADS / name / "model.pb", write_frames(tmp_path / "data", 20)
    recipe = [{"name": "radial_rank", "rank": 3}]
    report = dpsinter.compress(model, tmp_path / "out.dps", data=data, recipe=recipe)
    assert 0 < report["after"]["errors"]["atomic_values"]["rmse"] < 0.02 * report["rms_value"]


def test_a_head_is_chosen_by_name_or_alias(tmp_path):
    shown = json.loads(command("show", MULTI_TASK, "model-branch", "--json"))
    assert [head["name"] for head in shown["heads"]] == ["alloy", "wannier"]
    with pytest.raises(dpsinter.Error, match='the heads "alloy", "wannier"'):
        DeepEval(MULTI_TASK)
    with pytest.raises(dpsinter.Error, match="no multi-task checkpoint"):
        DeepPot(PLAIN, head="alloy")
    inputs, expected = reference(MULTI_TASK.parent / "alloy")
    close(DP(MULTI_TASK, head="metal").dp.eval(*inputs)[1].reshape(1, -1), expected["force"])
    inputs, expected = reference(MULTI_TASK.parent / "wannier")
    command("freeze", "-c", MULTI_TASK, "--head", "wannier", "-o", tmp_path / "frozen.dps")
    command("compress", "-i", MULTI_TASK, "--head", "wannier", "-o", tmp_path / "fast.dps")
    for name in ("frozen.dps", "fast.dps"):
        close(DeepDipole(tmp_path / name).eval(*inputs, False), expected["dipole"], 1e-4)


def test_every_atom_has_a_descriptor(tmp_path):
    data = DIPOLE.parent / "reference"
    found = DeepDipole(DIPOLE).eval_descriptor(*reference(data)[0])
    assert np.abs(found).sum(axis=2).min() > 0
    command("eval-desc", "-m", DIPOLE, "-s", data, "-o", tmp_path)
    close(np.load(tmp_path / "reference.npy"), found)


def test_no_work_on_one_half_of_dplr_passes_for_the_whole(tmp_path):
    data, output = DPLR.parent / "reference", tmp_path / "out.dps"
    with pytest.raises(dpsinter.Error, match="only from itself or from labels"):
        dpsinter.compress(DPLR, output, data=data, recipe=[{"name": "distil", "teacher": DPLR}])
    edited_model(DPLR, output, lambda model, _: model["long_range"].update(ewald_beta=0.3))
    refusal = command("verify", DPLR, output, "--data", data, "--max-error", 1, check=False)
    assert "does not have the charges and the Ewald sum" in refusal
    command("transfer", "-O", DPLR, "-r", DPLR, "-o", tmp_path / "same.pb")
    command("change-bias", DPLR, "-s", data, "-m", "set", "-o", output)
    inputs, expected = reference(data)
    close(DeepPot(output).eval(*inputs)[0].item() / 16, expected["energy"].item() / 16, 1)


def test_both_halves_of_dplr_compress(tmp_path):
    frame, fast = ternary(), tmp_path / "fast.dps"
    inputs = frame.positions, frame.cell, frame.types
    dpsinter.compress(DPLR, fast)
    close(DeepPot(fast).eval(*inputs)[1], DeepPot(DPLR).eval(*inputs)[1], 1e-3)
    shown = json.loads(command("show", fast, "--json"))
    assert shown["descriptor"][0]["tables"] and shown["modifier"]["descriptor"][0]["tables"]
    data = write_frames(tmp_path / "data", 20)
    report = dpsinter.compress(fast, tmp_path / "less.dps", data=data, max_error=1e-3)
    assert report["passed"] and report["whole_force_error"] < 0.1
    close(DeepPot(tmp_path / "less.dps").eval(*inputs)[1], DeepPot(DPLR).eval(*inputs)[1], 0.1)
