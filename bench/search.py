"""The part of the benchmark that searches inside an error budget."""

import json
import re
import sys
from pathlib import Path

import numpy as np
from long_runs import compare_long_runs
from prepare import DPSINTER, WORK, Case, run
from timing import report, time_ours, time_theirs
from training import fast_water

WATER_STEPS = 25_000


def given_and_unseen(case: Case) -> tuple[list[Path], Path]:
    """The frames for `compress`, and others for its errors."""
    if case.name == "water":
        return [case.system.with_name(f"data_{i}") for i in range(3)], case.system
    arrays = {name: np.load(case.system / f"set.000/{name}.npy") for name in ("box", "coord")}
    half = len(arrays["box"]) // 2
    for part, frames in (("given", slice(half)), ("unseen", slice(half, None))):
        (case.folder / part / "set.000").mkdir(parents=True, exist_ok=True)
        for name in ("type.raw", "type_map.raw"):
            (case.folder / part / name).write_text((case.system / name).read_text())
        for name, values in arrays.items():
            np.save(case.folder / part / f"set.000/{name}.npy", values[frames])
    return [case.folder / "given"], case.folder / "unseen"


def forces(case: Case, model: Path, *flags: str) -> np.ndarray:
    """On the unseen frames: the labels, and then the predictions."""
    prefix = case.folder / "unseen-predicted"
    run(DPSINTER, "test", "-m", model, "-s", given_and_unseen(case)[1], "-d", prefix, *flags)
    return np.loadtxt(f"{prefix}.f.out")


def rms(values: np.ndarray) -> float:
    """In thousandths."""
    return 1e3 * float(np.sqrt(np.mean(values**2)))


def measure(case: Case, label: str, model: Path, output: Path, remark: str) -> float:
    """Returns the error on the unseen frames."""
    ours, original = forces(case, output), forces(case, model, "--precision", "float64")
    error = rms(ours[:, 3:] - original[:, 3:])
    system, _ = case.frame(case.copies)
    own, peer = np.inf, np.inf
    for onednn in (False, True, False):
        own = min(own, time_ours(output, system, "--seconds", 1)["microseconds_per_atom"])
        peer = min(peer, time_theirs(case, "float32", onednn))
    report(
        label,
        f"{peer / own:.0f}x",
        f"{own:.2f} against {peer:.1f} µs; {error:.2f} meV/Å on unseen frames{remark}",
    )
    if ours[:, :3].any():
        errors = [rms(table[:, 3:] - table[:, :3]) for table in (ours, original)]
        report(
            "  force error against the labels", f"{errors[0]:.1f}", f"meV/Å, from {errors[1]:.1f}"
        )
    return error


def search(case: Case, name: str, model: Path, budget: float, retraining: int = 0) -> Path:
    output = case.folder / f"{name}-within-{budget:g}.dps"
    flags = ["--retrain", "--time-limit", retraining] if retraining else []
    flags += ["--max-force-error", budget / 1000, "--report", output.with_suffix(".html"), "--json"]
    data = given_and_unseen(case)[0]
    found = json.loads(
        run(DPSINTER, "compress", "-i", model, "-o", output, "--data", *data, *flags)
    )
    plots = re.findall("<svg.*?</svg>", output.with_suffix(".html").read_text())
    plot = next(one for one in plots if "Speed against error" in one)
    output.with_suffix(".svg").write_text(plot + "\n")

    label = f"{name} within {budget:g} meV/Å{', may retrain' if retraining else ''}"
    remark = f"; found in {found['seconds']:.0f} s; {found['summary']}"
    if measure(case, label, model, output, remark) > budget:
        sys.exit(f"{output} is over its budget on the unseen frames")
    return output


def compare_searches(case: Case, retraining: int) -> None:
    search(case, case.name, case.model, 5 if case.name == "mo" else 1)
    if case.name != "mo":
        search(case, case.name, case.model, 10, retraining)


def train_water(model: Path) -> Path:
    """The standard model, trained for longer than its error needs. It is kept."""
    folder = WORK / "trained-water"
    if not model.exists():
        print(f"training water for {WATER_STEPS:,} steps", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        script = fast_water()
        script["training"]["numb_steps"] = WATER_STEPS
        (folder / "input.json").write_text(json.dumps(script))
        run(DPSINTER, "train", "input.json", cwd=folder)
        run(DPSINTER, "freeze", "-o", model, cwd=folder)
    return model


def compare_trained_water(case: Case, path: Path, retraining: int) -> None:
    """It has the shapes of the benchmark's model, so DeePMD-kit's time for that stands for it."""
    model = train_water(path)
    search(case, "trained-water", model, 1)
    compare_long_runs(case, model, search(case, "trained-water", model, 10, retraining))
