"""Makes build/gpu-check.tar.gz, for a machine that has only an NVIDIA driver and the toolkit."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BUNDLE = BUILD / "gpu-check"
SHARED = ROOT / os.environ.get("DPSINTER_SHARED", "../shared")
MOST_BYTES = 50_000_000
# The other machine's own C library must be used, and be no older than this one's.
THEIRS = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so|ld-linux")
PUBLISHED = ("al", "mo")


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def copy_folder(source: Path, target: Path, *skipped: str) -> None:
    """The copy can be written and removed, even if the source cannot."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(*skipped))
    run("chmod", "-R", "u+w", target)


def add_programs() -> None:
    modules = list(BUILD.glob("lib/libdpsinter-cuda-*.so"))
    if not modules:
        sys.exit("gpu-check: the CUDA module is not built; put nvcc on the PATH, and remove build/")
    for folder in ("bin", "lib"):
        (BUNDLE / folder).mkdir(parents=True)
    shutil.copy(modules[0], BUNDLE / "lib")
    for program in ("bin/dpsinter", "bin/bench_card", "tests/bin/test_cuda"):
        run("strip", "-o", BUNDLE / "bin" / Path(program).name, BUILD / program)
        for name, path in re.findall(r"(\S+) => (/\S+)", run("ldd", BUILD / program)):
            if not THEIRS.search(name):
                shutil.copy(path, BUNDLE / "lib" / name)
    for name in ("run.sh", "gpu_peer.py", "torch_model.py"):
        shutil.copy(Path(__file__).with_name(name), BUNDLE)


def add_models() -> dict[str, tuple[str, str]]:
    """Those to time, each with a system that has its own forces, as paths in the bundle."""
    for name in ("models", "torch"):
        copy_folder(ROOT / "tests/fixtures" / name, BUNDLE / "tests/fixtures" / name)
    if not (SHARED / "corpus").exists():
        print("There is no corpus (set DPSINTER_SHARED), so only a small test model is timed.")
        return {"plain": ("tests/fixtures/models/plain", "reference/small-cell")}
    folders = {"water": "benchmark/water"} | {name: f"published/{name}" for name in PUBLISHED}
    for folder in (*folders.values(), "variants"):
        own = f"corpus/{folder}"
        copy_folder(SHARED / own, BUNDLE / "shared" / own, "*.pt", "data", "hybrid-compressed")
    return {name: (f"shared/corpus/{folder}", "reference/bulk") for name, folder in folders.items()}


def add_timings(models: dict[str, tuple[str, str]]) -> None:
    timed, peers = [], []
    for name, (folder, case) in models.items():
        model, system = f"{folder}/model.pb", f"{folder}/{case}"
        compress = (BUILD / "bin/dpsinter", "compress", "-i", BUNDLE / model, "-o")
        timed.append(f"{name} {model} {system} float32")
        graph = f"{folder}/model-float32.pb" if name == "water" else ""
        peers.append(f"{name} {model} {system} {graph}")
        if name == "water":
            data = [SHARED / f"data/water/data_{i}" for i in range(3)]
            run(*compress, BUNDLE / "fast.dps", "--max-force-error", 0.001, "--data", *data)
            timed += [f"water {model} {system} float64", f"water-1meV fast.dps {system} float32"]
    (BUNDLE / "timed.txt").write_text("\n".join(timed) + "\n")
    (BUNDLE / "peers.txt").write_text("\n".join(peers) + "\n")


def add_training(water: bool) -> None:
    folder = SHARED / "corpus/benchmark/water" if water else ROOT / "examples/copper"
    data = SHARED / "data/water/data_3" if water else folder / "data"
    copy_folder(data, BUNDLE / "training")
    script = json.loads((folder / "input.json").read_text())
    for net in ("descriptor", "fitting_net"):
        script["model"][net]["precision"] = "float32"
    data_set = {"systems": ["SYSTEM"], "batch_size": 1}
    script["training"] = {"training_data": data_set, "numb_steps": "STEPS", "disp_freq": 200}
    (BUNDLE / "input.json").write_text(json.dumps(script))


def main() -> None:
    shutil.rmtree(BUNDLE, ignore_errors=True)
    add_programs()
    models = add_models()
    add_timings(models)
    add_training("water" in models)
    archive = Path(shutil.make_archive(str(BUNDLE), "gztar", BUILD, BUNDLE.name))
    size = archive.stat().st_size
    if size > MOST_BYTES:
        sys.exit(f"gpu-check: {archive} has {size} bytes, over {MOST_BYTES}")
    print(f"Wrote {archive.relative_to(ROOT)}, {size / 1e6:.0f} MB. On a machine with a GPU:")
    print(f"  tar xzf {archive.name} && {BUNDLE.name}/run.sh")


if __name__ == "__main__":
    main()
