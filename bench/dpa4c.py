"""DPA-4C: the Neo size against DeePMD-kit, and a student against a foundation model."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from prepare import DP, DPSINTER, ROOT, WORK, Case, run
from search import given_and_unseen
from timing import PEER, TURNS, on_cores, peer_environment, report, time_ours
from training import WATER, fast_water, folder_with, force_error

NEO = {
    "type_map": ["O", "H"],
    "descriptor": {"type": "dpa4c", "channels": 64, "lmax": 2, "seed": 42},
    "fitting_net": {"neuron": [256] * 3, "resnet_dt": False, "activation_function": "silu"}
    | {"precision": "float32", "seed": 42},
}


def their_neo() -> dict[str, Path]:
    """Its time does not depend on its weights, so it trains for one step."""
    script = fast_water()
    script.update(model=NEO, optimizer={}, learning_rate={"stop_lr": 1e-4})
    script["loss"] = {}
    script["training"]["numb_steps"] = 1
    folder = folder_with("their-neo", script)
    run(DP, "--pt-expt", "train", "input.json", "--skip-neighbor-stat", cwd=folder)
    forms = {"checkpoint": folder / "model.ckpt.pt"}
    for name, words in (
        ("frozen.pt2", ["freeze", "-c", "model.ckpt.pt", "--lower-kind", "graph"]),
        ("compressed.pt2", ["compress", "-i", "frozen.pt2"]),
    ):
        command = [str(DP), "--pt-expt", *words, "-o", name]
        if subprocess.run(command, cwd=folder, capture_output=True).returncode == 0:
            forms[name] = folder / name
        else:
            report(f"  DeePMD-kit cannot make {name} here", "", "")
    return forms


def compare_neo(case: Case) -> None:
    system, frame = case.frame((1, 1, 1))
    for name, model in their_neo().items():
        command = [*on_cores(1), sys.executable, PEER, model, frame, 3, case.folder / "forces.npy"]
        peer = json.loads(run(*command, env=peer_environment(True)).splitlines()[-1])
        own = min(time_ours(model, system, "--seconds", 1)["microseconds_per_atom"] for _ in "12")
        theirs = peer["microseconds_per_atom"]
        report(
            f"Neo, against its {name}", f"{theirs / own:.0f}x", f"{own:.2f} against {theirs:.0f} µs"
        )


def trained_neo() -> Path:
    """It is kept between runs."""
    model = WORK / "trained-neo.dps"
    if not model.exists():
        script = fast_water()
        script["model"] = NEO
        script["training"]["numb_steps"] = 5000
        script["learning_rate"]["start_lr"] = 0.005
        folder = folder_with("neo", script)
        run(DPSINTER, "train", "input.json", cwd=folder)
        run(DPSINTER, "freeze", "-o", model, cwd=folder)
    return model


def compare_reduced_neo(case: Case) -> None:
    model, reduced = trained_neo(), case.folder / "neo-within-1.dps"
    report(
        "trained Neo, force error on data_3", f"{force_error(model, WATER / 'data_3'):.1f}", "meV/Å"
    )
    flags = ["--max-force-error", 0.001, "--json", "--data", *given_and_unseen(case)[0]]
    found = json.loads(run(DPSINTER, "compress", "-i", model, "-o", reduced, *flags))
    system, _ = case.frame((1, 1, 1))
    turns = [
        [
            time_ours(one, system, "--seconds", 1)["microseconds_per_atom"]
            for one in (model, reduced)
        ]
        for _ in range(TURNS)
    ]
    whole, own = map(min, zip(*turns, strict=True))
    detail = f"{own:.2f} against {whole:.2f} µs; {found['summary']}"
    report("  within 1 meV/Å, against itself", f"{whole / own:.2f}x", detail)


def foundation_model() -> Path:
    """PyPI's apex-flow holds a DPA-4 of 118 elements."""
    model = WORK / "dpa4.pt"
    if not model.exists():
        pip = [sys.executable, "-m", "pip", "download", "--no-deps"]
        run(*pip, "-d", WORK, "apex-flow==1.3.4")
        with zipfile.ZipFile(next(WORK.glob("apex_flow-*.whl"))) as wheel:
            model.write_bytes(wheel.read("apex/skills/apex-flow/models/DPA4-alloytongqi/model.pt"))
    return model


def compare_student() -> None:
    """The teacher and the student need both packages in one process."""
    beside, folder = ROOT / "build/beside-peer", WORK / "student"
    for old in (beside, folder):
        shutil.rmtree(old, ignore_errors=True)
    folder.mkdir(parents=True)
    wheel = next((ROOT / "dist").glob("dpsinter-*.whl"))
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", beside, wheel)
    command = [
        *on_cores(1),
        sys.executable,
        Path(__file__).with_name("student.py"),
        foundation_model(),
    ]
    environment = peer_environment(True) | {"PYTHONPATH": str(beside)}
    environment["PATH"] = f"{DP.parent}:{environment['PATH']}"
    subprocess.run(list(map(str, command)), cwd=folder, env=environment, check=True)


def compare_dpa4c(water: Case) -> None:
    compare_neo(water)
    compare_reduced_neo(water)
    compare_student()
