"""Times the host's work in a LAMMPS step on the cuda engine, with a GPU that does nothing."""

import os

from dynamics import OURS, loop_time, runs
from prepare import ROOT, WORK, run
from timing import on_cores, report

INPUT = """
units metal
lattice fcc 3.61
region box block 0 30 0 30 0 30
create_box 1 box
create_atoms 1 box
mass 1 63.5
pair_style deepmd "{model}" engine cuda precision float32
pair_coeff * *
{exclusion}
neighbor 1.0 bin
neigh_modify every 10 delay 0 check no
velocity all create 30 1
fix 1 all nve
{runs}
"""
# It excludes nothing, but it makes the pair style take LAMMPS's list.
EXCLUSION = "group nobody empty\nneigh_modify exclude group nobody nobody"


def measure_gpu_host() -> None:
    run("cmake", "--build", ROOT / "build", "--target", "cuda_emulation")
    emulation = next((ROOT / "build/tests/emulation").glob("*.so"))
    idle = {"LD_PRELOAD": str(emulation), "DPSINTER_IDLE_GPU": "1", "OMP_NUM_THREADS": "1"}
    WORK.mkdir(parents=True, exist_ok=True)
    script, model = WORK / "in.gpu-host", ROOT / "examples/copper/model.pb"
    for name, exclusion in (("neighbours on the GPU", ""), ("LAMMPS's list", EXCLUSION)):
        script.write_text(INPUT.format(model=model, exclusion=exclusion, runs=runs(5, 40)))
        command = [*on_cores(1), OURS / "lmp", "-in", script, "-log", "none", "-nocite"]
        took = loop_time(run(*command, env=os.environ | idle))
        report(f"the host's time with {name}", f"{took:.3f}", "µs per atom and step")
