"""Training: the speed of a step, the error after a given time, and the memory for large data."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from dynamics import lammps
from long_runs import BLOCKS, lasting, long_runs
from prepare import DP, DPSINTER, ROOT, SHARED, WORK, Case, run
from timing import CPUS, TURNS, on_cores, peer_environment, report

Script = dict[str, Any]

FAST_WATER = ROOT / "bench/fast-water.json"
WATER = SHARED / "data/water"
SODIUM = SHARED / "corpus/published/na-committee"
INPUT = SHARED / "corpus/benchmark/water/input.json"
MPIEXEC = ROOT / "build/venv/bin/mpiexec"
STRETCH = 20

ALUMINIUM = SHARED / "corpus/published/al/model.pb"
MELT = """
units metal
lattice fcc 4.2
region box block 0 3 0 3 0 3
create_box 1 box
create_atoms 1 box
mass 1 26.9815
pair_style deepmd "{model}" precision float32
pair_coeff * *
velocity all create 3000 1
timestep 0.004
fix 1 all nvt temp 1500 1500 0.2
run 500
dump 1 all custom 10 "{folder}/given.dump" id element x y z fx fy fz
dump_modify 1 element Al units yes
run 1990
undump 1
run 200
dump 1 all custom 10 "{folder}/unseen.dump" id element x y z fx fy fz
dump_modify 1 element Al units yes
run 490
"""


def folder_with(name: str, script: Script) -> Path:
    folder = WORK / "training" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "input.json").write_text(json.dumps(script))
    return folder


def step_time(
    command: list[object], steps: int, onednn: bool = True, threads: int = 1, **training: object
) -> float:
    """The median over stretches of steps, in ms. Start-up and validation are left out."""
    script = json.loads(INPUT.read_text())
    data = script["training"]["training_data"]
    data["systems"] = [str((INPUT.parent / name).resolve()) for name in data["systems"]]
    del script["training"]["validation_data"]
    script["training"] |= {"numb_steps": steps, "disp_freq": STRETCH, **training}
    folder = folder_with("step", script)
    words = [str(word) for word in (*command, "train", "input.json", "--skip-neighbor-stat")]
    environment = peer_environment(onednn) | {"OMP_NUM_THREADS": str(threads)}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    log = done.stdout + done.stderr
    times = [float(ms) for ms in re.findall(r"([\d.]+) ms per step", log)]
    times += [
        1e3 * float(s) / STRETCH for s in re.findall(r"total wall time = ([\d.]+) s", log)[2:]
    ]
    if done.returncode != 0 or not times:
        sys.exit(f"{' '.join(words)} failed:\n{log[-3000:]}")
    return statistics.median(times)


def compare_steps() -> float:
    """Returns the time of DeePMD-kit's step, in ms."""
    backends = {"tf": ("--tf", False), "tf with oneDNN": ("--tf", True), "pt": ("--pt", True)}
    turns, peer = [], {}
    for turn in range(TURNS):
        turns.append(
            [
                step_time([*on_cores(1), DPSINTER], 200),
                step_time([*on_cores(1), DPSINTER], 200, mixed_precision={}),
                step_time([*on_cores(2), DPSINTER], 200, threads=2),
                step_time([*on_cores(2), MPIEXEC, "-n", 2, DPSINTER], 200),
            ]
        )
        for name, (backend, onednn) in list(backends.items())[turn : turn + 1]:
            peer[name] = step_time([*on_cores(1), DP, backend], 100, onednn)
    own, mixed, threaded, paired = np.min(turns, axis=0)
    best = min(peer.values())
    listed = ", ".join(f"{name} {took:.1f}" for name, took in peer.items())
    report("water, a training step", f"{best / own:.1f}x", f"{own:.1f} ms against {listed}")
    report("  with mixed_precision", f"{best / mixed:.1f}x", f"{mixed:.1f} ms")
    if len(CPUS) > 1:
        report("  2 threads against 1", f"{own / threaded:.2f}x", f"{threaded:.1f} ms")
        report("  frames per second, 2 ranks against 1", f"{2 * own / paired:.2f}x", "")
    return best


def timed_training(name: str, script: Script) -> tuple[Path, float]:
    """Returns the checkpoint, and the seconds that the whole command took on one core."""
    folder = folder_with(name, script)
    start = time.perf_counter()
    run(*on_cores(1), DPSINTER, "train", "input.json", cwd=folder)
    return folder / "model.ckpt.dps", time.perf_counter() - start


def force_error(model: Path, system: Path) -> float:
    """In meV/Å."""
    found = json.loads(run(DPSINTER, "test", "-m", model, "-s", system, "--json"))
    return 1e3 * float(found["errors"]["force"]["rmse"])


def fast_water() -> Script:
    script: Script = json.loads(FAST_WATER.read_text())
    script["training"]["training_data"]["systems"] = [str(WATER / f"data_{i}") for i in range(3)]
    return script


def compare_fast_water(case: Case, peer_step: float) -> None:
    model, seconds = timed_training("fast-water", fast_water())
    report(
        "fast-water.json, force error on data_3",
        f"{force_error(model, WATER / 'data_3'):.1f}",
        f"meV/Å after {seconds:.0f} s, the time of {1e3 * seconds / peer_step:.0f} of its steps",
    )
    compressed = case.folder / "fast-water.dps"
    run(DPSINTER, "compress", "-i", model, "-o", compressed)
    lasting("fast-trained water", long_runs(case, compressed, range(1, 3), BLOCKS), BLOCKS)


def copy_frames(source: Path, target: Path, frames: np.ndarray, name: str = "set.000") -> Path:
    """The frames are those of the source's first set."""
    (target / name).mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        if path.is_file():
            (target / path.name).write_bytes(path.read_bytes())
    for path in (source / "set.000").iterdir():
        np.save(target / name / path.name, np.load(path)[frames])
    return target


def sodium_clusters() -> tuple[Script, Path, Path]:
    """A model, and frames to train and to test on. There are only 20 frames of 7 atoms."""
    frames = np.arange(len(np.load(SODIUM / "data/set.000/energy.npy")))
    given = copy_frames(SODIUM / "data", WORK / "sodium/given", frames[frames % 5 != 2])
    unseen = copy_frames(SODIUM / "data", WORK / "sodium/unseen", frames[frames % 5 == 2])
    return json.loads((SODIUM / "input.json").read_text())["model"], given, unseen


def molten_aluminium() -> tuple[Script, Path, Path]:
    """The same, with 200 and 50 frames of 108 atoms, which are model-labelled by `al`."""
    folder = folder_with("aluminium-frames", {})
    (folder / "in.melt").write_text(MELT.format(model=ALUMINIUM, folder=folder))
    lammps(folder / "in.melt")
    model = fast_water()["model"] | {"type_map": ["Al"]}
    model["descriptor"]["sel"] = [72]
    return model, folder / "given.dump", folder / "unseen.dump"


def compare_optimizers(system: str, model: Script, given: Path, unseen: Path, batch: int) -> None:
    """SOAP has water's settings. Adam gets the same time, and the best of three learning rates."""
    script = fast_water() | {"model": model}
    data = {"systems": [str(given)], "batch_size": batch}

    def trained(optimizer: str, rate: float, steps: int) -> tuple[float, float, float]:
        script["optimizer"] = {"type": optimizer}
        script["learning_rate"]["start_lr"] = rate
        script["training"] = {"training_data": data, "numb_steps": steps, "seed": 1}
        model, seconds = timed_training("optimizers", script)
        return force_error(model, unseen), force_error(model, given), seconds

    *own, seconds = trained("SOAP", script["learning_rate"]["start_lr"], 2000)
    steps = round(2000 * seconds / trained("Adam", 1e-3, 2000)[2])
    adam = min(trained("Adam", rate, steps) for rate in (1e-3, 3e-3, 1e-2))
    for index, name in enumerate(("unseen", "training")):
        report(
            f"{system}, Adam's error over SOAP's, {name}",
            f"{adam[index] / own[index]:.1f}x",
            f"{adam[index]:.2f} against {own[index]:.2f} meV/Å after {seconds:.0f} s",
        )


def measure_memory() -> None:
    """The data is water's first frames, over and over, in sets of 5,000."""
    large = WORK / "2-gigabytes"
    shutil.rmtree(large, ignore_errors=True)
    size = 0
    while size < 2e9:
        copy_frames(WATER / "data_0", large, np.arange(5000) % 80, f"set.{size:012}")
        size = sum(path.stat().st_size for path in large.rglob("*.npy"))
    script = fast_water()
    script["optimizer"] = {}
    script["learning_rate"]["start_lr"] = 1e-3
    script["training"] = {"training_data": {"systems": [str(large)]}, "numb_steps": 500}
    folder = folder_with("large", script)
    start = time.perf_counter()
    # A child's own figure starts from the size of its parent, so this reads the system's.
    with subprocess.Popen([DPSINTER, "train", "input.json", "-v", "ERROR"], cwd=folder) as process:
        peak = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.01)
    shutil.rmtree(large)
    if process.returncode != 0:
        sys.exit("training on the large data failed")
    report(
        f"peak memory with {size / 1e9:.1f} GB of frames",
        f"{1024 * peak / 1e9:.2f} GB",
        f"{time.perf_counter() - start:.0f} s for the start and 500 steps",
    )


def compare_training(water: Case) -> None:
    compare_fast_water(water, compare_steps())
    compare_optimizers("sodium clusters", *sodium_clusters(), batch=5)
    compare_optimizers("molten aluminium", *molten_aluminium(), batch=1)
    measure_memory()
