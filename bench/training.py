"""A training step of the water benchmark, in float32 on both sides."""

import json
import re
import statistics
import subprocess
import sys

from prepare import DP, DPSINTER, ROOT, SHARED, WORK
from timing import CPUS, on_cores, peer_environment, report

INPUT = SHARED / "corpus/benchmark/water/input.json"
MPIEXEC = ROOT / "build/venv/bin/mpiexec"
STRETCH = 20


def step_time(command: list[object], steps: int, onednn: bool = True) -> float:
    """The median over stretches of steps, in ms. Start-up and validation are left out."""
    script = json.loads(INPUT.read_text())
    data = script["training"]["training_data"]
    data["systems"] = [str((INPUT.parent / name).resolve()) for name in data["systems"]]
    del script["training"]["validation_data"]
    script["training"] |= {"numb_steps": steps, "disp_freq": STRETCH}
    folder = WORK / "training"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "input.json").write_text(json.dumps(script))
    words = [str(word) for word in (*command, "train", "input.json", "--skip-neighbor-stat")]
    done = subprocess.run(
        words, cwd=folder, env=peer_environment(onednn), capture_output=True, text=True
    )
    log = done.stdout + done.stderr
    times = [float(ms) for ms in re.findall(r"([\d.]+) ms per step", log)]
    times += [
        1e3 * float(s) / STRETCH for s in re.findall(r"total wall time = ([\d.]+) s", log)[2:]
    ]
    if done.returncode != 0 or not times:
        sys.exit(f"{' '.join(words)} failed:\n{log[-3000:]}")
    return statistics.median(times)


def compare_training() -> None:
    if not INPUT.exists():
        return
    own, paired, peer = [], [], {}
    for name, backend, onednn in (
        ("tf", "--tf", False),
        ("tf with oneDNN", "--tf", True),
        ("pt", "--pt", True),
    ):
        own.append(step_time([*on_cores(1), DPSINTER], 300))
        if len(CPUS) > 1:
            paired.append(step_time([*on_cores(2), MPIEXEC, "-n", 2, DPSINTER], 300))
        peer[name] = step_time([*on_cores(1), DP, backend], 100, onednn)
    listed = ", ".join(f"{name} {took:.1f}" for name, took in peer.items())
    report(
        "water, a training step",
        f"{min(peer.values()) / min(own):.1f}x",
        f"{min(own):.1f} ms against {listed}",
    )
    if paired:
        report(
            "  frames per second, 2 ranks against 1",
            f"{2 * min(own) / min(paired):.2f}x",
            f"{2e3 / min(paired):.1f} against {1e3 / min(own):.1f}",
        )
