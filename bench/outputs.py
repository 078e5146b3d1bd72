"""The dipole of lead titanate and a DPLR step of water, against DeePMD-kit."""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.io import iread, write
from dynamics import lammps
from prepare import DP, DPSINTER, SHARED, WORK, Case, run, training_script
from timing import PEER, on_cores, peer_environment, report, time_ours

TITANATE = ["O", "Pb", "Ti"]
TITANATE_SHAPE = {"sel": [120, 30, 30], "rcut_smth": 1, "neuron": [10, 20, 40]}
# DeePMD-kit's example of DPLR has these shapes.
WATER_SHAPE = {"sel": [46, 92], "neuron": [16, 32, 64], "type_one_side": True}
MODIFIER = {"type": "dipole_charge", "model_charge_map": [-8], "sys_charge_map": [6, 1]}


def their_forms(
    name: str,
    system: Path,
    shape: dict[str, Any],
    net: dict[str, Any],
    steps: int = 1,
    **more: object,
) -> list[Path]:
    """A float32 model, frozen and compressed. No time depends on its weights."""
    folder = WORK / name
    forms = [folder / "frozen.pb", folder / "compressed.pb"]
    if forms[1].exists():
        return forms
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = {"type": "se_e2_a", "axis_neuron": 8, "precision": "float32"} | shape
    names = (system / "type_map.raw").read_text().split()
    model = {
        "type_map": names,
        "descriptor": descriptor,
        "fitting_net": net | {"precision": "float32"},
    }
    script = training_script(model | more, system, 0.01, steps)
    if "sel_type" in net:
        script["loss"] = {"type": "tensor", "pref": 0, "pref_atomic": 1}
    (folder / "input.json").write_text(json.dumps(script))
    run(DP, "train", "input.json", cwd=folder)
    run(DP, "freeze", "-o", forms[0], cwd=folder)
    run(DP, "compress", "-i", forms[0], "-o", forms[1], cwd=folder)
    return forms


def as_system(folder: Path, frames: list[Atoms], names: list[str]) -> Path:
    """Its labels are zeros, so that DeePMD-kit will train on it."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "set.000").mkdir(parents=True)
    arrays = {"coord": [one.positions for one in frames], "box": [one.cell.array for one in frames]}
    arrays |= {"energy": [np.zeros(1)] * len(frames)}
    arrays["force"] = arrays["atomic_dipole"] = [0 * one.positions for one in frames]
    for name, values in arrays.items():
        np.save(folder / f"set.000/{name}.npy", np.reshape(values, (len(frames), -1)))
    np.savetxt(folder / "type.raw", [names.index(symbol) for symbol in frames[0].symbols], "%d")
    (folder / "type_map.raw").write_text("\n".join(names))
    return folder


def titanate_frames(folder: Path, seed: int) -> Path:
    """These are from a run of 320 atoms at 300 K, with the published potential."""
    sites = [[0, 0, 0], [0.5, 0.5, 0.54], [0.5, 0.5, 0.11], [0.5, 0, 0.61], [0, 0.5, 0.61]]
    crystal = Atoms("PbTiO3", scaled_positions=sites, cell=[3.9, 3.9, 4.15], pbc=True) * 4
    write(folder / "crystal.lmp", crystal, format="lammps-data", specorder=TITANATE, masses=True)
    (folder / "in.run").write_text(f"""
        units metal
        read_data {folder / "crystal.lmp"}
        pair_style deepmd {SHARED / "models/pbtio3-energy.pb"} precision float32
        pair_coeff * * O Pb Ti
        velocity all create 600 {seed}
        timestep 0.002
        fix 1 all nvt temp 300 300 0.1
        run 200
        dump 1 all custom 25 {folder / "run.dump"} id element x y z
        dump_modify 1 sort id element O Pb Ti
        run 1000
    """)
    lammps(folder / "in.run")
    return as_system(folder / f"run-{seed}", list(iread(folder / "run.dump")), TITANATE)


def atomic_values(model: Path, system: Path, *flags: str) -> np.ndarray:
    run(DPSINTER, "test", "-m", model, "-s", system, "-a", "-d", system / "found", *flags)
    return np.hsplit(np.loadtxt(system / "found.out"), 2)[1]


def compare_titanate() -> None:
    model, folder = SHARED / "models/pbtio3-dipole.pb", WORK / "titanate"
    folder.mkdir(parents=True, exist_ok=True)
    given, unseen = titanate_frames(folder, 1), titanate_frames(folder, 2)
    case = Case("titanate", model, unseen, (1, 1, 1))
    system, frame = case.frame(case.copies)
    net = {"type": "dipole", "sel_type": [2], "neuron": [80] * 3}
    times = []
    for form in (model, their_forms("titanate-peer", given, TITANATE_SHAPE, net)[1]):
        for onednn in (False, True):
            command = [*on_cores(1), sys.executable, PEER, form, frame, 2, folder / "peer.npy"]
            output = run(*command, env=peer_environment(onednn))
            times.append(json.loads(output)["microseconds_per_atom"])
    exact = atomic_values(model, unseen, "--engine", "reference")
    size, reduced = np.sqrt(np.mean(exact**2)), folder / "reduced.dps"
    run(
        DPSINTER,
        "compress",
        "-i",
        model,
        "-o",
        reduced,
        "--data",
        given,
        "--max-error",
        size / 1000,
    )
    for name, form in (("nothing removed", case.ours("float32")), ("within 0.1%", reduced)):
        own = min(time_ours(form, system, "--seconds", 1)["microseconds_per_atom"] for _ in "123")
        error = np.sqrt(np.mean((atomic_values(form, unseen) - exact) ** 2)) / size
        detail = (
            f"{own:.2f} against {min(times):.1f} µs; an error of {100 * error:.2g}% when unseen"
        )
        report(f"titanate's dipole, {name}", f"{min(times) / own:.0f}x", detail)


def write_sites(path: Path, water: Atoms) -> None:
    """Each oxygen atom gets a bond to a site of type 3, which is its Wannier centre."""
    oxygen = np.flatnonzero(water.symbols == "O")
    sites = water + Atoms(["He"] * len(oxygen), water.positions[oxygen])
    lines = ["", f"{len(sites)} atoms", "3 atom types", f"{len(oxygen)} bonds", "1 bond types"]
    lines += [f"0 {water.cell[k, k]} {x}lo {x}hi" for k, x in enumerate("xyz")] + ["", "Atoms", ""]
    for site in sites:
        kind = {"O": "1 6", "H": "2 1", "He": "3 -8"}[site.symbol]
        lines.append(f"{site.index + 1} 1 {kind} {site.x} {site.y} {site.z}")
    lines += ["", "Bonds", ""]
    lines += [f"{n + 1} 1 {atom + 1} {len(water) + n + 1}" for n, atom in enumerate(oxygen)]
    path.write_text("\n".join(lines) + "\n")


def time_outside_pppm(model: Path, data: Path, steps: int, ours: bool, onednn: bool) -> float:
    """In seconds for a step. The atoms stand still, since the weights are random."""
    script = data.with_name("in.dplr")
    script.write_text(f"""
        units metal
        atom_style full
        read_data {data}
        mass * 16
        neigh_modify every 10 delay 0 check no exclude type 1 3
        pair_style deepmd {model}
        pair_coeff * *
        bond_style zero
        bond_coeff *
        special_bonds lj/coul 1 1 1
        kspace_style pppm/dplr 1e-5
        kspace_modify gewald 0.4 diff ik mesh 32 32 32
        fix 0 all dplr model {model} type_associate 1 3 bond_type 1
        run 2
        run {steps}
    """)
    output = lammps(script, *on_cores(1), ours=ours, onednn=onednn)
    whole, kspace = (
        float(re.findall(word, output)[-1]) for word in (r"Loop time of (\S+)", r"Kspace +\| (\S+)")
    )
    return (whole - kspace) / steps


def compare_dplr(case: Case) -> None:
    arrays = np.load(case.frame((1, 1, 1))[1])
    cell = Atoms(np.array([8, 1])[arrays["types"]], arrays["coord"].reshape(-1, 3), pbc=True)
    cell.cell = arrays["box"].reshape(3, 3)
    cell.wrap()
    system, data = as_system(WORK / "dplr/data", [cell], ["O", "H"]), WORK / "dplr/water.lmp"
    write_sites(data, water := cell * (2, 2, 1))
    net = {"neuron": [128] * 3}
    # PPPM needs the centres near their atoms, so this model learns offsets of zero.
    dipole = net | {"type": "dipole", "sel_type": [0]}
    centres = their_forms("centres", system, WATER_SHAPE, dipole, 200)
    modifier = MODIFIER | {"model_name": str(centres[0])}
    forms = their_forms("dplr", system, WATER_SHAPE, net, modifier=modifier)
    theirs = min(time_outside_pppm(forms[1], data, 10, False, onednn) for onednn in (False, True))
    compressed = Case("dplr", forms[0], system, (1, 1, 1)).ours("float32")
    own = min(time_outside_pppm(compressed, data, 100, True, False) for _ in range(3))
    detail = f"{1e6 * own / len(water):.1f} against {1e6 * theirs / len(water):.0f} µs"
    report("DPLR water, a step outside PPPM", f"{theirs / own:.0f}x", detail)


def compare_outputs(water: Case) -> None:
    compare_titanate()
    compare_dplr(water)
