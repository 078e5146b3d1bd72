"""Real DP-GEN on a local shell, with our `dp` and our plugin. `make dpgen-test` runs it."""

import json
import os

import numpy as np
import pytest
from lmp import PLUGIN
from support import BIN, PLAIN, ROOT, alloy, run
from training import DPSINTER, script, write_system

# It stands in for DFT.
LABEL = f"""
import dpdata
frames = dpdata.System("in.hdf5", fmt="deepmd/hdf5")
frames.predict("{PLAIN}", driver="dpsinter").to("deepmd/hdf5", "out.hdf5")
"""


def write_poscar(path):
    frame = alloy((2, 2, 2))
    rows = [*frame.cell, *frame.positions[np.argsort(frame.types)]]
    lines = [" ".join(map(str, row)) for row in rows]
    counts = " ".join(map(str, np.bincount(frame.types)))
    path.write_text(
        "\n".join(["alloy", "1", *lines[:3], "Cu Ag", counts, "Cartesian", *lines[3:], ""])
    )


def stage(folder, command):
    machine = {"batch_type": "Shell", "context_type": "local", "local_root": "./"}
    resources = {"number_node": 1, "cpu_per_node": 1, "gpu_per_node": 0, "group_size": 4}
    paths = {"PATH": f"{folder}/bin:{BIN}:{os.environ['PATH']}", "LAMMPS_PLUGIN_PATH": str(PLUGIN)}
    return {
        "command": command,
        "machine": machine | {"remote_root": str(folder / "remote")},
        "resources": resources | {"envs": paths | {"OMP_NUM_THREADS": "1"}},
    }


@pytest.mark.dpgen
def test_an_iteration_with_four_models_and_the_training_of_the_next(tmp_path):
    run(DPSINTER, "link-dp", tmp_path / "bin")
    write_system(tmp_path / "data")
    write_poscar(tmp_path / "POSCAR")
    (tmp_path / "label.py").write_text(LABEL)
    (tmp_path / "remote").mkdir()
    job = {"sys_idx": [0], "temps": [100], "trj_freq": 10, "nsteps": 50, "ensemble": "nvt"}
    parameters = {
        "type_map": ["Cu", "Ag"],
        "mass_map": [63.5, 107.9],
        "init_data_prefix": str(tmp_path),
        "init_data_sys": ["data"],
        "sys_configs": [[str(tmp_path / "POSCAR")]],
        "numb_models": 4,
        "dp_compress": True,
        "default_training_param": script(training__numb_steps=300),
        "training_reuse_iter": 1,
        "training_reuse_old_ratio": 0.5,
        "training_reuse_numb_steps": 100,
        "model_devi_dt": 0.001,
        "model_devi_skip": 0,
        "model_devi_f_trust_lo": 0.0,
        "model_devi_f_trust_hi": 100.0,
        "model_devi_clean_traj": False,
        "model_devi_jobs": [job],
        "fp_style": "custom",
        "fp_task_min": 1,
        "fp_task_max": 3,
        "fp_params": {
            "input_fn": "in.hdf5",
            "input_fmt": "deepmd/hdf5",
            "output_fn": "out.hdf5",
            "output_fmt": "deepmd/hdf5",
        },
    }
    machine = {
        "api_version": "1.0",
        "train": stage(tmp_path, "dp"),
        "model_devi": stage(tmp_path, "lmp"),
    }
    machine["fp"] = stage(tmp_path, f"python {tmp_path}/label.py")
    for name, content in (("param", parameters), ("machine", machine)):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    run(
        ROOT / "build/dpgen/bin/dpgen",
        "run",
        "param.json",
        "machine.json",
        cwd=tmp_path,
        timeout=900,
    )

    task = tmp_path / "iter.000000/01.model_devi/task.000.000000"
    assert "\ndpsinter 0." in (task / "model_devi.log").read_text()
    deviations = np.loadtxt(task / "model_devi.out")
    assert deviations.shape == (6, 7) and (deviations[:, 4] > 0).all()
    for member in range(4):
        first, second = (
            np.genfromtxt(tmp_path / f"iter.00000{n}/00.train/00{member}/lcurve.out", names=True)
            for n in (0, 1)
        )
        assert second["step"][-1] == 100 and second["rmse_f_trn"][0] < first["rmse_f_trn"][0]


@pytest.mark.dpgen
def test_the_deviations_of_its_calypso_step(tmp_path):
    run(DPSINTER, "link-dp", tmp_path / "bin")
    write_system(tmp_path / "task/0.structures")
    program = next(ROOT.glob("build/dpgen/**/calypso_run_model_devi.py"))
    flags = ["--all_models", PLAIN, PLAIN.parents[1] / "atten/model.pb", "--type_map", "Cu", "Ag"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "bin")}
    run(BIN / "python", program, *flags, cwd=tmp_path / "task", env=environment)
    table = np.loadtxt(tmp_path / "task/Model_Devi.out")
    assert (table[:, 4] > 0).all() and (table[:, 7] > 1.5).all(), "the last is the least distance"
