"""The parts of the benchmark that run MD, in LAMMPS and in ASE."""

import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.io import write
from prepare import ROOT, Case, run
from timing import CPUS, on_cores, peer_environment, report, time_ours

OURS = ROOT / "build/venv/bin"
THEIRS = Path(sys.executable).parent
ROUNDS = 5
TURNS = 9

INPUT = """
units metal
read_data {data}
pair_style deepmd {model}
pair_coeff * * {elements}
velocity all create 330 1
timestep 0.0005
fix 1 all nve
{commands}
"""


def structure(case: Case, copies: tuple[int, int, int]) -> tuple[Path, str, int]:
    """A LAMMPS data file, its elements and its number of atoms."""
    system, arrays = case.frame(copies)
    names, frame = (system / "type_map.raw").read_text().split(), np.load(arrays)
    symbols = [names[type] for type in frame["types"]]
    atoms = Atoms(symbols, frame["coord"].reshape(-1, 3), cell=frame["box"].reshape(3, 3), pbc=True)
    atoms.wrap()
    path = system.with_suffix(".lmp")
    write(path, atoms, format="lammps-data", specorder=names, masses=True)
    return path, " ".join(names), len(atoms)


def lammps_input(case: Case, model: Path, copies: tuple[int, int, int], commands: str) -> Path:
    data, elements, atoms = structure(case, copies)
    path = case.folder / f"in.{model.stem}-{atoms}"
    path.write_text(INPUT.format(data=data, model=model, elements=elements, commands=commands))
    return path


def lammps(script: Path, *launcher: object, ours: bool = True, onednn: bool = False) -> str:
    """The screen output, once it is known which plugin ran."""
    environment = dict(os.environ, OMP_NUM_THREADS="1") if ours else peer_environment(onednn)
    program = (OURS if ours else THEIRS) / "lmp"
    output = run(*launcher, program, "-in", script, "-log", "none", "-nocite", env=environment)
    ran = (bool(re.search(r"^dpsinter \S+ runs", output, re.M)), "lammps deepmd module" in output)
    if ran != (ours, not ours):
        sys.exit(f"{script}: the wrong plugin answered to deepmd")
    return output


def loop_time(output: str) -> float:
    """In µs per atom per step, of the fastest `run`."""
    loops = re.findall(r"Loop time of (\S+) on \d+ procs for (\d+) steps with (\d+) atoms", output)
    return min(1e6 * float(time) / int(steps) / int(atoms) for time, steps, atoms in loops)


def runs(count: int, steps: int) -> str:
    return f"run {steps} post no\n" + f"run {steps} pre no post no\n" * (count - 1)


def against_engine(name: str, case: Case, model: Path, measure: Callable[[], float]) -> float:
    """Takes turns with `dpsinter bench`. Returns the best time of `measure`.

    A shared host changes speed between turns, so each is compared with the two beside it.
    """
    system, _ = case.frame(case.copies)

    def time_engine() -> float:
        return time_ours(model, system, "--seconds", 2)["microseconds_per_atom"]

    own, engine = [], [time_engine()]
    for _ in range(TURNS):
        own.append(measure())
        engine.append(time_engine())
    ratios = 2 * np.array(own) / (np.array(engine[:-1]) + np.array(engine[1:]))
    report(
        f"{case.name}, a step in {name} against bench",
        f"{np.median(ratios):.2f}x",
        f"turns from {ratios.min():.2f} to {ratios.max():.2f}; "
        f"at best {min(own):.1f} against {min(engine):.1f} µs",
    )
    return min(own)


def compare_lammps(case: Case, model: Path) -> None:
    ours = lammps_input(case, model, case.copies, runs(1, 40))
    theirs = lammps_input(case, case.theirs("float32"), case.copies, runs(3, 10))

    def time_theirs(onednn: bool) -> float:
        return loop_time(lammps(theirs, *on_cores(1), ours=False, onednn=onednn))

    peer = time_theirs(onednn=False)
    own = against_engine("LAMMPS", case, model, lambda: loop_time(lammps(ours, *on_cores(1))))
    peer = min(peer, time_theirs(onednn=True), time_theirs(onednn=False))
    report(
        f"{case.name}, in LAMMPS against its plugin",
        f"{peer / own:.1f}x",
        f"{own:.1f} against {peer:.1f} µs",
    )


def compare_ase(case: Case, model: Path) -> None:
    data = structure(case, case.copies)[0]
    command = [*on_cores(1), OURS / "python", Path(__file__).with_name("ase_md.py"), model, data]
    against_engine("ASE", case, model, lambda: float(run(*command)))


def compare_ranks(case: Case, model: Path) -> None:
    """Also times separate runs on both cores at once, which is the most that the host allows."""
    a, b, c = case.copies
    copies, two = (2 * a, 2 * b, 2 * c), min(2, len(CPUS))
    script = lammps_input(case, model, copies, runs(8, 2))

    def on_ranks(count: int) -> float:
        launcher = [*on_cores(count), OURS / "mpiexec", "-bind-to", "core", "-n", count]
        return loop_time(lammps(script, *launcher))

    def side_by_side() -> float:
        with ThreadPoolExecutor(two) as pool:
            outputs = pool.map(lambda cpu: lammps(script, "taskset", "-c", cpu), CPUS[:two])
        return max(map(loop_time, outputs)) / two

    rounds = [(on_ranks(1), on_ranks(two), side_by_side()) for _ in range(ROUNDS)]
    single, parallel, separate = (min(column) for column in zip(*rounds, strict=True))
    report(
        f"{case.name}, LAMMPS on {two} ranks against 1",
        f"{single / parallel:.2f}x",
        f"{parallel:.1f} against {single:.1f} µs at {structure(case, copies)[2]} atoms; "
        f"separate runs reach {single / separate:.2f}x",
    )


def measure_drift(case: Case) -> None:
    """The slope of the total energy over 10 ps, after 0.5 ps with a thermostat.

    The water model is trained so briefly that at 330 K two oxygen atoms fall into each other.
    """
    commands = """
        velocity all scale 200
        fix 2 all temp/berendsen 200 200 0.05
        run 1000
        unfix 2
        fix 3 all print 10 "$(time) $(1000*etotal/atoms:%.9f)" file {} screen no
        run 20000
    """
    files = {name: case.folder / f"energy-{name}.txt" for name in ("float32", "float64")}
    scripts = [
        lammps_input(case, case.ours(x), (1, 1, 1), commands.format(files[x])) for x in files
    ]
    with ThreadPoolExecutor(len(CPUS)) as pool:
        list(pool.map(lammps, scripts))
    tables = [np.loadtxt(path) for path in files.values()]
    narrow, wide = (np.polyfit(table[:, 0], table[:, 1], 1)[0] for table in tables)
    report(
        f"{case.name}, NVE drift in float32",
        f"{narrow:.1e}",
        f"meV per atom per ps; {wide:.1e} in float64",
    )
