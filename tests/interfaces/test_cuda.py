"""The cuda engine through each interface. Its kernels run in the emulation of tests/cuda."""

import json
import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from lmp import RECORD, REPORT, last_atoms, lmp, setup, values
from support import MODELS, PLAIN, ROOT, alloy, close, run
from training import DPSINTER, ENVIRONMENT, Run

[EMULATION] = (ROOT / "build/tests/emulation").glob("*.so")
EMULATED = {"LD_PRELOAD": str(EMULATION), "CUDA_VISIBLE_DEVICES": "0,1"}
WIDE = {"model__descriptor__precision": "float64", "learning_rate__scale_by_worker": "none"}
WIDE |= {"model__data_stat_nbatch": 6, "training__numb_steps": 6}
PAIR = f"pair_style deepmd {PLAIN} engine cuda\npair_coeff * *"


def test_with_no_gpu_each_installed_form_says_why(work, prefix):
    built = any((ROOT / "build/lib").glob("libdpsinter-cuda-*"))
    assert built or not shutil.which("nvcc"), "nvcc is here, but the module was left out"
    cause = "there is no (NVIDIA driver|GPU)" if built else "there is no libdpsinter-cuda"
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    test = ["test", "-m", PLAIN, "-s", work / "data", "--engine", "cuda"]
    python = f"import dpsinter; dpsinter.DeepPot('{PLAIN}', engine='cuda')"
    for done in (
        run(DPSINTER, *test, check=False, env=ENVIRONMENT | hidden),
        run(prefix / "bin/dpsinter", *test, check=False, env=ENVIRONMENT | hidden),
        run(sys.executable, "-c", python, check=False, env=ENVIRONMENT | hidden),
        lmp(work, setup(work, alloy((2, 2, 1))) + PAIR, check=False, env=hidden),
    ):
        assert done.returncode != 0
        assert re.search(f"the cuda engine cannot run: {cause}", done.stdout), done.stdout
    assert re.search(cause, Run(work / "a").refusal("--engine", "cuda", ranks=2, env=hidden))


def test_the_commands(work):
    job = Run(work / "a")
    flags = ["-s", "../data", "--engine", "cuda", "--json", "-v", "ERROR"]
    report = json.loads(job.call("test", "-m", PLAIN, *flags, env=EMULATED))
    assert report["engine"]["name"] == "cuda"
    assert report["errors"]["force"]["rmse"] < 1e-9
    assert json.loads(job.call("bench", "-m", PLAIN, *flags, "--seconds", 0, env=EMULATED))["steps"]
    assert "cpu, GPU 0 (emulation 0), GPU 1 (emulation 1)" in job.call("info", env=EMULATED)
    attention = MODELS / "atten/model.pb"
    said = job.call("test", "-m", attention, *flags, check=False)
    assert f"{attention}: the cuda engine does not run se_atten with attention" in said


def test_python_and_ase(tmp_path):
    script = f"""
import numpy as np
from ase.build import bulk
from dpsinter.calculator import DP
atoms = bulk("Cu", cubic=True) * (2, 1, 1)
atoms.symbols[:3] = "Ag"
calculators = [DP("{PLAIN}", engine=engine) for engine in ("cuda", "reference")]
for seed in range(3):
    atoms.rattle(0.05, seed)
    for name in ("forces", "stress"):
        found, expected = (one.get_property(name, atoms) for one in calculators)
        np.testing.assert_allclose(found, expected, atol=1e-8)
"""
    run(sys.executable, "-c", script, env=ENVIRONMENT | EMULATED)


@pytest.mark.parametrize(("ranks", "listed"), [(1, False), (2, False), (2, True)])
def test_lammps_between_and_after_rebuilds(tmp_path, ranks, listed):
    """A hybrid style needs LAMMPS's list. Without one, LAMMPS builds none."""
    frame = alloy((3, 2, 2))
    dynamics = """
        neighbor 0.3 bin
        velocity all create 3000 1
        timestep 0.004
        fix 1 all nve
    """
    hybrid = f"pair_style hybrid deepmd {PLAIN} engine cuda\npair_coeff * * deepmd"
    pair = hybrid if listed else PAIR
    script = f"{setup(tmp_path, frame)}\n{pair}\n{dynamics}\n{RECORD}\nrun 17\n{REPORT}"
    # Two ranks share the one GPU.
    env = EMULATED | {"CUDA_VISIBLE_DEVICES": "1"}
    screen = lmp(tmp_path, script, ranks=ranks, env=env).stdout
    assert ", cuda, float64" in screen
    assert ("pair deepmd, perpetual" in screen) == listed
    assert f"rank {ranks - 1}: GPU 0 (emulation 1)" in screen
    assert 2 <= int(re.search(r"Neighbor list builds = (\d+)", screen)[1]) <= 8
    values(tmp_path).check(replace(frame, positions=last_atoms(tmp_path)[:, :3]).predict())


def test_lammps_heeds_an_exclusion_as_on_the_cpu(tmp_path):
    found = []
    for pair in (PAIR, PAIR.replace("engine cuda", "")):
        start = f"{setup(tmp_path, alloy((2, 2, 1)))}\nneigh_modify exclude type 1 2"
        lmp(tmp_path, f"{start}\n{pair}\n{RECORD}\nrun 0\n{REPORT}", env=EMULATED)
        found.append(values(tmp_path))
    found[0].check(found[1])
    assert abs(found[0].energy - alloy((2, 2, 1)).predict().energy) > 1e-3


def test_lammps_ranks_spread_over_the_gpus_whatever_the_launcher_says(tmp_path):
    misleading = EMULATED | {"OMPI_COMM_WORLD_LOCAL_RANK": "0"}
    screen = lmp(tmp_path, f"units metal\n{PAIR.splitlines()[0]}", ranks=2, env=misleading).stdout
    assert "rank 0: GPU 0 " in screen and "rank 1: GPU 1 " in screen


def test_two_ranks_train_on_a_gpu_each_as_one_does_on_the_cpu(work):
    cpu = Run(work / "a", training__training_data__batch_size=2, training__save_freq=3, **WIDE)
    cpu.train()
    gpus = Run(work / "b", **WIDE).train("--engine", "cuda", ranks=2, env=EMULATED)
    assert re.search(r"rank 0: .*GPU 0 \(emulation 0\).*\n.*rank 1: .*GPU 1 ", gpus.output)
    restarted = Run(work / "c", training__training_data__batch_size=2, **WIDE)
    only_second = EMULATED | {"CUDA_VISIBLE_DEVICES": "1"}
    restarted.train("--engine", "cuda", "--restart", "../a/model.ckpt-3", env=only_second)
    assert "GPU 0 (emulation 1)" in restarted.output
    for name, expected in cpu.tensors().items():
        for job in (gpus, restarted):
            close(job.tensors()[name], expected, 1e-6 * max(1, np.abs(expected).max()))


def test_more_ranks_than_gpus_cannot_train(work):
    said = Run(work / "a").refusal("--engine", "cuda", ranks=3, env=EMULATED)
    assert re.search(r"3 ranks on \S+ see only 2 GPUs, and training needs one for each", said)


def test_ranks_that_each_see_their_own_gpus(work):
    job = Run(work / "a", training__numb_steps=1)

    def train(first, second):
        words = [DPSINTER, "train", "input.json", "--engine", "cuda"]
        ranks = [["-n", 1, "-env", "CUDA_VISIBLE_DEVICES", own, *words] for own in (first, second)]
        command = [DPSINTER.with_name("mpiexec"), *ranks[0], ":", *ranks[1]]
        return run(*command, cwd=job.folder, env=ENVIRONMENT | EMULATED, check=False)

    assert train("0", "1").returncode == 0
    assert "would share a GPU" in train("0", "0,1").stdout
