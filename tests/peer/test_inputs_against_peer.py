"""DeePMD-kit and dpsinter read one training input, side by side."""

import copy
import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from deepmd.dpmodel.utils.learning_rate import BaseLR
from deepmd.dpmodel.utils.training_utils import compute_total_numb_batch
from deepmd.utils.argcheck import gen_args, normalize
from deepmd.utils.compat import update_deepmd_input
from deepmd.utils.data_system import DeepmdDataSystem

ROOT = Path(__file__).resolve().parents[2]
DPSINTER = ROOT / "build/bin/dpsinter"
FRAME = ROOT / "tests/fixtures/models/plain/reference/small-cell"
SMALL = {"type": "se_e2_a", "sel": [20, 20], "rcut": 4.0, "neuron": [4], "axis_neuron": 2}

# These defaults do nothing, here or there, so out.json leaves them out.
IDLE = set(
    """model_branch_alias info bridging_method bridging_r_inner bridging_r_outer srtab_add_bias
    use_tebd_bias use_aparam_as_mask start_pref_h limit_pref_h stat_file_mode ema_decay
    time_training disp_avg
    profiling profiling_file enable_profiler tensorboard tensorboard_log_dir tensorboard_freq
    acc_freq zero_stage neighbor_graph_method enable_compile enable_tf32 validating""".split()
)
# docs/from-deepmd.md lists this one among the differences.
OUR_OWN = {"change_bias_after_training"}


def script(descriptor=SMALL, rate=(), **training):
    return {
        "model": {"type_map": ["Cu", "Ag"], "descriptor": descriptor, "fitting_net": {}},
        "learning_rate": {"start_lr": 0.001, **dict(rate)},
        "loss": {},
        "training": {"training_data": {"systems": str(FRAME)}, "seed": 1} | training,
    }


def normalized(given):
    return normalize(update_deepmd_input(copy.deepcopy(given), warning=False))


def train(folder, given):
    folder.mkdir(exist_ok=True)
    (folder / "input.json").write_text(json.dumps(given))
    command = [DPSINTER, "train", "input.json", "--threads", "1"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "out.json").read_text())


def curve(folder):
    return np.atleast_1d(np.genfromtxt(folder / "lcurve.out", names=True))


def disagreements(theirs, ours, path=""):
    """The keys that DeePMD-kit gives a value, where out.json has none or another."""
    found = []
    for key, value in theirs.items():
        if value is None or (key not in ours and key in IDLE | OUR_OWN):
            continue
        if key == "list":
            for one, other in zip(value, ours[key], strict=True):
                found += disagreements(one, other, f"{path}list.")
        elif isinstance(value, dict):
            found += disagreements(value, ours.get(key, {}), f"{path}{key}.")
        elif value != ours.get(key) and (key, value) != ("sel", "auto"):
            found.append(f"{path}{key}: {value} and {ours.get(key)}")
    return found


MODELS = {name: {"type": name} for name in ("se_e2_a", "se_e2_r", "se_atten", "se_atten_v2")}
MODELS["se_e3"] = {"type": "se_e3", "sel": [40, 40]}
MODELS["hybrid"] = {"type": "hybrid", "list": [{"type": "se_e2_a"}, {"type": "se_e2_r"}]}


@pytest.mark.parametrize(
    ("name", "schedule"), list(zip(MODELS, ["exp", "cosine", "wsd"] * 2, strict=True))
)
def test_every_default(tmp_path, name, schedule):
    given = script(MODELS[name], {"type": schedule}, numb_steps=2)
    given["training"]["validation_data"] = {"systems": str(FRAME)}
    given["training"]["change_bias_after_training"] = False
    if name == "se_e2_a":
        given["model"]["type_embedding"] = {}
    theirs = normalized(given)
    assert disagreements(theirs, train(tmp_path / "short", given)) == []
    train(tmp_path / "long", theirs)
    assert curve(tmp_path / "long").tolist() == curve(tmp_path / "short").tolist()


def arguments(argument, chosen):
    """The arguments inside one, with those of the types that the input `chosen` has."""
    found = list(argument.sub_fields.values())
    for variant in argument.sub_variants.values():
        found += arguments(variant.get_choice(chosen), chosen)
    return found


@pytest.mark.parametrize("name", ["se_e2_a", "se_e2_r", "se_e3", "se_atten", "se_atten_v2"])
def test_every_key_and_alias_is_known(tmp_path, name):
    """A null stands for no value, but under a key that is not known it is still refused."""
    given = normalized(script(MODELS[name], numb_steps=0))
    given["training"]["validation_data"] = {"systems": str(FRAME), "numb_btch": 1}
    given["model"]["type_embedding"] = {}
    given = normalize(given)

    def add_nulls(inside, section):
        for argument in inside:
            for key in (argument.name, *argument.alias):
                if isinstance(section.setdefault(key, None), dict):
                    add_nulls(arguments(argument, section[key]), section[key])

    add_nulls(gen_args(), given)
    assert {"numb_epochs", "gradient_max_norm"} <= given["training"].keys()
    train(tmp_path, given)


@pytest.mark.parametrize(
    "rate",
    [
        {},
        {"decay_steps": 7, "stop_lr_ratio": 0.01, "warmup_steps": 5, "warmup_start_factor": 0.1},
        {"decay_steps": 7, "decay_rate": 0.3, "stop_lr": 1e-5, "smooth": True},
        {"stop_lr": 0.002},
        {"type": "cosine", "warmup_ratio": 0.2},
        {"type": "wsd"},
        {"type": "wsd", "decay_type": "cosine", "decay_phase_ratio": 0.5, "warmup_steps": 6},
        {"type": "wsd", "decay_type": "linear", "decay_phase_ratio": 1.0, "warmup_ratio": 0.25},
        {"type": "wsd", "decay_phase_ratio": 0.3, "stop_lr": 1e-4},
    ],
    ids=str,
)
def test_the_learning_rate(tmp_path, rate):
    given = script(rate=rate, numb_steps=40, disp_freq=1)
    given["model"]["fitting_net"] = {"neuron": [4]}
    train(tmp_path, given)
    schedule = BaseLR(**normalized(given)["learning_rate"], num_steps=40)
    expected = [schedule.value(step) for step in range(41)]
    np.testing.assert_allclose(curve(tmp_path)["lr"], expected, rtol=0.0501)  # It has two digits.


def test_the_inputs_of_older_releases(tmp_path):
    flat = {"use_smooth": True, "sel_a": [20, 20], "rcut": 4.0, "filter_neuron": [4], "seed": 3}
    flat |= {"axis_neuron": 2, "fitting_neuron": [5, 5], "fitting_resnet_dt": False}
    rate = {"start_lr": 0.01, "decay_steps": 2, "decay_rate": 0.5}
    run = {"systems": [str(FRAME)], "set_prefix": "set", "batch_size": 1, "stop_batch": 4}
    run |= {"disp_freq": 1, "numb_test": 1, "save_freq": 9, "save_ckpt": "model.ckpt"}
    run |= {"disp_training": True, "time_training": True}
    first = script() | {"learning_rate": rate, "training": run}
    third = script(numb_steps=4, warmup_steps=2, warmup_start_factor=0.5, adam_beta1=0.8)
    for index, given in enumerate((flat | rate | run | {"start_pref_e": 3}, first, third)):
        theirs, ours = normalized(given), train(tmp_path / str(index), given)
        stop = theirs["learning_rate"].pop("stop_lr")
        assert ours["learning_rate"]["stop_lr"] == pytest.approx(stop, rel=1e-12)
        ours["model"]["descriptor"]["type"] = ours["model"]["descriptor"]["type"].replace(
            "se_a", "se_e2_a"
        )
        theirs["training"]["training_data"].pop("set_prefix", None)
        assert disagreements(theirs, ours) == []


def write_sets(folder, *sizes):
    shutil.copytree(FRAME, folder, ignore=shutil.ignore_patterns("set.*"))
    for index, size in enumerate(sizes):
        (folder / f"set.{index}").mkdir()
        for path in (FRAME / "set.000").iterdir():
            np.save(folder / f"set.{index}" / path.name, np.load(path)[[0] * size])
    return str(folder)


@pytest.mark.parametrize(
    "keys", [{}, {"auto_prob": "prob_uniform"}, {"sys_probs": [0.2, -1, -1]}], ids=str
)
def test_the_length_of_an_epoch(tmp_path, keys):
    sizes = {"a": (7, 5), "b": (2,), "c": (13,)}
    systems = [write_sets(tmp_path / name, *sets) for name, sets in sizes.items()]
    data = {"systems": systems, "batch_size": 3} | keys
    given = script(training_data=data, numb_epoch=1.5)
    given["model"]["fitting_net"] = {"neuron": [4]}
    train(tmp_path / "run", given)
    theirs = DeepmdDataSystem(systems, 3, 1)
    theirs.set_sys_probs(keys.get("sys_probs"), keys.get("auto_prob", "prob_sys_size"))
    epoch = compute_total_numb_batch(theirs.nbatches, theirs.sys_probs)
    assert curve(tmp_path / "run")["step"][-1] == np.ceil(1.5 * epoch)


def test_numb_copy_in_an_hdf5_file(tmp_path):
    with h5py.File(tmp_path / "data.hdf5", "w") as file:
        file["one/type.raw"] = np.loadtxt(FRAME / "type.raw")
        for name in ("box", "coord", "energy", "force"):
            file[f"one/set.000/{name}.npy"] = np.load(FRAME / f"set.000/{name}.npy")[[0, 0, 0]]
        file["one/set.000/force.npy"][1:] += 1000
        file["one/set.000/numb_copy.npy"] = [2, 0, 0]
    system = f"{tmp_path}/data.hdf5#/one"
    theirs = DeepmdDataSystem([system], 1, 1)
    theirs.add("force", 3, atomic=True)
    assert max(abs(theirs.get_batch()["force"]).max() for _ in range(9)) < 100
    data = {"systems": system, "batch_size": 1}
    train(tmp_path / "run", script(training_data=data, numb_steps=9, disp_freq=1))
    assert curve(tmp_path / "run")["rmse_f_trn"].max() < 100
