"""Runs dpsinter and its peers side by side and prints ratios. `make bench` starts it.

docs/performance.md explains each measure.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from algorithms import tabulate_algorithms
from clients import compare_clients
from dpa4c import compare_dpa4c
from dynamics import compare_ase, compare_lammps, compare_ranks, measure_drift
from families import families
from gpu_host import measure_gpu_host
from guard import compare_guard
from headline import compare_headline
from outputs import compare_outputs
from prepare import DPSINTER, WORK, Case, cases, run
from search import compare_searches, compare_trained_water
from timing import CPUS, PEER, on_cores, peer_environment, report, time_ours, time_theirs
from training import compare_training
from tuned import compare_tuned

ROUNDS = 5


def compare_family(forms: list[Case]) -> None:
    times = [min(time_theirs(case, "float32", on) for on in (False, True)) for case in forms]
    faster = forms[int(np.argmin(times))]
    compare_speed(faster, "float32", faster.ours("float32"))
    listed = (f"{case.name} {took:.1f}" for case, took in zip(forms, times, strict=True))
    report("  DeePMD-kit's back ends", "", f"{', '.join(listed)} µs per atom")


def compare_speed(case: Case, precision: str, ours: Path) -> None:
    system, _ = case.frame(case.copies)
    forces = case.folder / "peer-forces.npy"

    # The two take turns, and the peer is given the best of its runs, with oneDNN or without.
    runs, peer_times = [], []
    for onednn in (False, True, False):
        runs += [time_ours(ours, system, "--seconds", 1) for _ in range(2)]
        peer_times.append(time_theirs(case, precision, onednn))
    peer = min(peer_times)
    best = min(runs, key=lambda one: one["microseconds_per_atom"])
    own = best["microseconds_per_atom"]

    # Both must have run the original model, up to their own rounding and tables.
    def predict(model: Path, *flags: str) -> np.ndarray:
        run(DPSINTER, "test", "-m", model, "-s", system, "-d", case.folder / "predicted", *flags)
        return np.loadtxt(case.folder / "predicted.f.out")[:, 3:]

    original = predict(case.model, "--engine", "reference")
    own_error, peer_error = (
        float(np.sqrt(np.mean((found.reshape(-1, 3) - original) ** 2)))
        for found in (predict(ours), np.load(forces))
    )
    if not (own_error < 1e-4 and peer_error < 0.1):
        sys.exit(f"{case.name}: forces are off by {own_error:.1e} and {peer_error:.1e} eV/Å RMS")

    report(
        f"{case.name}, {best['atoms']} atoms, {precision}",
        f"{peer / own:.1f}x",
        f"{own:.1f} against {peer:.1f} µs per atom; "
        f"force error {own_error:.0e} against {peer_error:.0e} eV/Å",
    )
    rate, peak = (max(one[key] for one in runs) for key in ("fitting_gflops", "peak_gflops"))
    report(
        "  fitting net against FMA peak", f"{rate / peak:.0%}", f"{rate:.1f} of {peak:.1f} GFLOP/s"
    )


def compare_scaling(case: Case, ours: Path) -> None:
    system, _ = case.frame(case.copies)
    atoms = len(np.loadtxt(system / "type.raw"))

    def grown(target: int) -> list[object]:
        side = round((target / atoms) ** (1 / 3))
        return ["--replicate", side, side, -(-target // (atoms * side * side)), "--seconds", 0]

    def per_atom(*flags: object, threads: int = 1) -> float:
        return time_ours(ours, system, *flags, threads=threads)["best_microseconds_per_atom"]

    two = min(2, len(CPUS))
    rounds = [(per_atom(), per_atom(threads=two), per_atom(*grown(100_000))) for _ in range(ROUNDS)]
    small, threaded, large = (min(column) for column in zip(*rounds, strict=True))
    report(
        f"{case.name}, {two} threads against 1",
        f"{small / threaded:.2f}x",
        f"{threaded:.1f} against {small:.1f} µs",
    )
    report(
        f"{case.name}, time per atom at 100,000 atoms",
        f"{large / small:.2f}x",
        f"{large:.1f} against {small:.1f} µs",
    )
    huge = time_ours(ours, system, *grown(1_000_000), threads=len(CPUS))
    report(
        f"{case.name}, peak memory at 1,000,000 atoms",
        f"{huge['peak_memory_bytes'] / 1e9:.2f} GB",
        f"{huge['atoms']} atoms, {len(CPUS)} threads",
    )


def compare_start(case: Case, ours: Path) -> None:
    system, frame = case.frame((1, 1, 1))

    def wall(*command: object) -> float:
        start = time.perf_counter()
        run(*on_cores(1), *command, env=peer_environment(onednn=True))
        return time.perf_counter() - start

    own = min(wall(DPSINTER, "test", "-m", ours, "-s", system) for _ in range(3))
    peer = min(wall(sys.executable, PEER, case.theirs("float32"), frame, 0) for _ in range(3))
    report(
        f"{case.name}, start to first result",
        f"1/{peer / own:.0f}",
        f"{own:.3f} against {peer:.2f} s",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the models to time (default: all)")
    parts = [
        "engine",
        "dynamics",
        "drift",
        "training",
        "search",
        "guard",
        "tuned",
        "trained",
        "algorithms",
        "dpa4c",
        "outputs",
        "clients",
        "gpu-host",
    ]
    parser.add_argument("--only", choices=parts, help="one part in place of the headline")
    parser.add_argument("--all", action="store_true", help="every part after the headline")
    parser.add_argument(
        "--trained-water",
        type=Path,
        default=WORK / "trained-water/frozen_model.dps",
        help="where the long-trained water is kept",
    )
    parser.add_argument("--retraining", type=int, default=1200, help="its limit, in seconds")
    arguments = parser.parse_args()
    names, parts = arguments.names, [arguments.only] if arguments.only else parts
    known = cases()
    trained_water = arguments.trained_water.resolve()
    print(run(DPSINTER, "info"))
    # Without the corpus there is only the example model, which has no headline.
    if not (names or arguments.only) and len(known) > 1:
        compare_headline(known, trained_water)
        for case in known:
            compare_tuned(case)
        if not arguments.all:
            compare_training(known[0])
            return
    chosen = [case for case in known if not names or case.name in names]
    others = {name: forms for name, forms in families().items() if not names or name in names}
    if len(chosen) + len(others) < len(set(names)):
        parser.error(f"the models are {', '.join([*(case.name for case in known), *families()])}")
    if parts in (["training"], ["dpa4c"], ["outputs"], ["gpu-host"]):
        chosen = []
    for case in chosen:
        for precision in ("float32", "float64") if "engine" in parts else ("float32",):
            case.theirs(precision)

    report("one core, against compressed DeePMD-kit", "ratio", "")
    for case in chosen:
        narrow = case.ours("float32")
        if "engine" in parts:
            compare_speed(case, "float32", narrow)
            compare_speed(case, "float64", case.ours("float64"))
        if "search" in parts:
            compare_searches(case, arguments.retraining)
        if "guard" in parts:
            compare_guard(case)
        if arguments.only == "tuned":
            compare_tuned(case)
        if "algorithms" in parts:
            tabulate_algorithms(case)
        if case is not known[0]:
            continue
        if "trained" in parts and case.name == "water":
            compare_trained_water(case, trained_water, arguments.retraining)
        if "engine" in parts:
            compare_scaling(case, narrow)
            compare_start(case, narrow)
        if "dynamics" in parts:
            compare_lammps(case, narrow)
            compare_ase(case, narrow)
            compare_ranks(case, narrow)
        if "clients" in parts:
            compare_clients(case)
        if "drift" in parts:
            measure_drift(case)
    if "engine" in parts:
        for forms in others.values():
            compare_family(forms)
    if "gpu-host" in parts:
        measure_gpu_host()
    if known[0].name == "water" and (not names or "water" in names):
        if "training" in parts:
            compare_training(known[0])
        if "dpa4c" in parts:
            compare_dpa4c(known[0])
        if "outputs" in parts:
            compare_outputs(known[0])


if __name__ == "__main__":
    main()
