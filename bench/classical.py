"""Times searched aluminium beside two cheap potentials: EAM in LAMMPS, and NEP."""

import os
import re
import sys
from pathlib import Path

import numpy as np
from dynamics import OURS, loop_time
from prepare import ROOT, WORK, run
from timing import TURNS, on_cores, report

# The crystal starts at twice the temperature, because half of that goes into potential energy.
INPUT = """
units metal
lattice fcc 4.05
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 26.9815
{pair}
neighbor 1.0 bin
neigh_modify every 1 delay 0 check yes
velocity all create 1200 1
timestep 0.002
fix 1 all nvt temp 600 600 0.1
run 500 post no
run 1000 pre no post no
write_dump all custom {dump} id type x y z
"""


def write_nep(path: Path) -> None:
    """Writes a NEP4 model with random weights, since its time depends on its shape alone.

    The shape is GPUMD's default, with the radial cutoff shortened to the Deep Potential's 6 Å.
    """
    functions, basis, angular, neurons = 5, 9, 5, 30
    descriptor = functions + functions * angular
    count = (descriptor + 2) * neurons + 1 + 2 * functions * basis + descriptor
    header = [
        "nep4 1 Al",
        "cutoff 6 4 120 60",
        f"n_max {functions - 1} {functions - 1}",
        f"basis_size {basis - 1} {basis - 1}",
        "l_max 4 2 0",
        f"ANN {neurons} 0",
    ]
    weights = np.random.default_rng(1).uniform(-0.1, 0.1, count)
    np.savetxt(path, weights, header="\n".join(header), comments="")


def compare_classical(model: Path) -> None:
    folder = WORK / "classical"
    folder.mkdir(parents=True, exist_ok=True)
    table = next((ROOT / "build/venv").rglob("Al_mm.eam.fs"))
    environment = dict(os.environ, OMP_NUM_THREADS="1")
    dump, nep = folder / "last.dump", folder / "nep.txt"
    write_nep(nep)

    def in_lammps(pair: str) -> float:
        script = folder / "in.al"
        script.write_text(INPUT.format(pair=pair, dump=dump))
        command = [*on_cores(1), OURS / "lmp", "-in", script, "-log", "none", "-nocite"]
        output = run(*command, env=environment)
        if "deepmd" in pair and not re.search(r"^dpsinter \S+ runs", output, re.M):
            sys.exit(f"{script}: the wrong plugin answered to deepmd")
        return loop_time(output[output.rindex("Loop time") :])

    def with_nep() -> float:
        timer = Path(__file__).with_name("nep_step.py")
        return float(run(*on_cores(1), sys.executable, timer, nep, dump, env=environment))

    eam = f'pair_style eam/fs\npair_coeff * * "{table}" Al'
    ours = f'pair_style deepmd "{model}"\npair_coeff * *'
    turns = [(in_lammps(eam), in_lammps(ours), with_nep()) for _ in range(TURNS)]
    eam_time, own, nep_time = (min(column) for column in zip(*turns, strict=True))
    for name, peer in (("eam/fs", eam_time), ("NEP", nep_time)):
        report(
            f"al within 1 meV/Å in LAMMPS against {name}",
            f"{peer / own:.2f}x",
            f"{own:.2f} against {peer:.2f} µs per atom",
        )
