"""The command reads the frames that real LAMMPS, ASE and dpdata write."""

import gzip
import json
import os
import resource
import shutil
import subprocess

import ase.io
import dpdata
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.emt import EMT
from support import BIN, PLAIN, ROOT, alloy, close, run

COMMAND = BIN / "dpsinter"
NAMES = np.array(["Cu", "Ag"])
FRAME = alloy((2, 2, 2))
# One Å in each of LAMMPS's unit styles, and one eV/Å.
UNITS = {
    "metal": (1, 1),
    "real": (1, 23.060548),
    "si": (1e-10, 1.6021766e-9),
    "cgs": (1e-8, 1.6021766e-4),
    "electron": (1.8897261, 1 / 51.422067),
    "micro": (1e-4, 1.6021766),
    "nano": (0.1, 1602.1766),
}
PUSH = np.array([0.1, -0.2, 0.3])


def details(folder, system, *flags):
    """What `test -d` gives for each quantity: its labels and its predictions."""
    run(COMMAND, "test", "-m", PLAIN, "-s", system, "-d", "out", *flags, cwd=folder)
    return {key: np.hsplit(np.loadtxt(folder / f"out.{key}.out", ndmin=2), 2) for key in "efv"}


def images(count=3):
    frames = [alloy((2, 2, 2), seed) for seed in range(count)]
    atoms = [Atoms(NAMES[FRAME.types], f.positions, cell=f.cell, pbc=True) for f in frames]
    for index, image in enumerate(atoms):
        image.set_cell(image.cell * (1 + index / 50), scale_atoms=True)
    return atoms


def energies(atoms):
    frames = (
        type(FRAME)(a.cell.array, a.positions, (a.symbols == "Ag").astype(int)) for a in atoms
    )
    return [[frame.predict().energy] for frame in frames]


def lammps(folder, script):
    (folder / "in.frames").write_text(script)
    run(BIN / "lmp", "-in", "in.frames", "-log", "none", cwd=folder)


def start(style="atomic", units="metal"):
    """An input that makes FRAME, with the first atom in another image of a shifted box."""
    length = UNITS[units][0]
    (ax, _, _), (xy, by, _), (xz, yz, cz) = length * FRAME.cell
    low = -0.3 * length
    bounds = " ".join(f"{low} {low + edge}" for edge in (ax, by, cz))
    lines = [f"units {units}", f"atom_style {style}", "atom_modify map array"]
    lines += [f"region box prism {bounds} {xy} {xz} {yz}", "create_box 2 box"]
    for kind, (x, y, z) in zip(FRAME.types, length * FRAME.positions, strict=True):
        lines.append(f"create_atoms {kind + 1} single {x} {y} {z} remap yes")
    lines += ["set atom 1 image 1 -2 0", f"pair_style zero {3 * length}", "pair_coeff * *"]
    lines += ["set group all diameter 0.5" if style == "sphere" else "mass * 60"]
    return "\n".join([*lines, f"neighbor {length} bin", ""])


def test_dumps_in_every_form_give_the_frame(tmp_path):
    forms = {
        "plain": ("custom", "id type x y z", ""),
        "atom": ("atom", "", "image yes format line '%d %d %.17g %.17g %.17g %d %d %d'"),
        "shuffled": ("custom", "zu vx type xu id yu", "sort -3"),
        "scaled": ("custom", "xsu ysu zsu element id", "element Cu Ag time yes"),
        "swapped": ("custom", "id element type xs ys zs ix iy iz", "element Ag Cu"),
    }
    script = start()
    for name, (style, columns, options) in forms.items():
        script += f"dump {name} all {style} 1 {name}.dump {columns}\n"
        script += f"dump_modify {name} {options or 'sort off'}\n"
        script += f"dump_modify {name} format float %.17g\n" if style == "custom" else ""
    lammps(tmp_path, script + "run 1\n")
    for name in forms:
        frame = FRAME.with_types(1 - FRAME.types) if name == "swapped" else FRAME
        close(details(tmp_path, f"{name}.dump")["f"][1], np.tile(frame.predict().forces, (2, 1)))

    (tmp_path / "run.gz").write_bytes(gzip.compress((tmp_path / "scaled.dump").read_bytes()))
    close(details(tmp_path, "run.gz", "-n", 1)["f"][1], FRAME.predict().forces)


@pytest.mark.parametrize("units", UNITS)
def test_lammps_units_are_converted(tmp_path, units):
    push = " ".join(map(str, UNITS[units][1] * PUSH))
    lammps(
        tmp_path,
        f"""{start(units=units)}
        fix push all addforce {push}
        dump 1 all custom 1 run.dump id type x y z fx fy fz
        dump_modify 1 units yes format float %.17g
        run 0
        write_data run.data nocoeff
        """,
    )
    labels, forces = details(tmp_path, "run.dump")["f"]
    close(labels, np.tile(PUSH, (len(labels), 1)), 1e-7)
    close(forces, FRAME.predict().forces, 1e-5)
    close(details(tmp_path, "run.data")["f"][1], forces)


@pytest.mark.parametrize("style", ["atomic", "charge", "molecular", "full", "sphere"])
def test_data_files_need_no_right_comment(tmp_path, style):
    lammps(tmp_path, start(style) + "write_data clean.data nocoeff\n")
    text = (tmp_path / "clean.data").read_text()
    assert f"Atoms # {style}" in text
    for title in ("Atoms", "Atoms # atomic", "Atoms # charge", "Atoms # full"):
        (tmp_path / "edited.data").write_text(text.replace(f"Atoms # {style}", title))
        close(details(tmp_path, "edited.data")["f"][1], FRAME.predict().forces)


@pytest.mark.parametrize(
    "name, tolerance",
    [("XDATCAR", 1e-4), ("a b@1.traj", 1e-9), ("mysql.cif", 1e-4), ("run.db", 1e-9)],
)
def test_what_ase_writes_is_read(tmp_path, name, tolerance):
    ase.io.write(tmp_path / name, images())
    close(details(tmp_path, name)["e"][1], energies(images()), tolerance)


def test_a_format_that_starts_as_a_poscar_goes_to_ase(tmp_path):
    ase.io.write(tmp_path / "CONFIG", images(1), format="dlp4")
    close(details(tmp_path, "CONFIG")["e"][1], energies(images(1)), 1e-4)


def test_labels_come_through_ase_with_every_digit(tmp_path):
    atoms = images()
    for image in atoms:
        image.calc = EMT()
        image.get_stress()
    ase.io.write(tmp_path / "run.traj", atoms)
    found = details(tmp_path, "run.traj")
    close(found["e"][0][:, 0], [a.get_potential_energy() for a in atoms], 0)
    close(found["f"][0], np.vstack([a.get_forces() for a in atoms]), 0)
    close(found["v"][0], [-a.get_volume() * a.get_stress(voigt=False).ravel() for a in atoms])

    order = details(tmp_path, "run.traj", "--shuffle-test", "-r", 3)["e"][0]
    close(details(tmp_path, "run.traj", "--shuffle-test", "-r", 3, "-n", 2)["e"][0], order[:2], 0)
    close(details(tmp_path, "run.traj", "-n", 2)["e"][0], found["e"][0][:2], 0)


def test_xyz_units_and_spellings_are_those_of_dpdata(tmp_path):
    headers = [
        "energy=-1 energy-unit=hartree force-unit=Ha/Bohr stress-unit=GPa stress=$6",
        "Energy=-1 energy_unit=kcal/mol force_unit=kcal/mol/Ang stress_unit=kbar stresses=$9",
        "free_energy=-1 energy-unit=kJ_mol force-unit=kJ/mol/nm virials=$9",
        "REF_energy=-1 energy-unit=Ry force-unit=a.u. stress-unit=au/bohr^3 stress=$9",
        "energies=-1 energy-unit=au force-unit=eV/A stress-unit=bar stress=$6",
    ]
    text = "".join(
        f'2\nLattice="8 0 0 0 8 0 0 0 8" Properties=species:S:1:pos:R:3:force:R:3 {header}\n'
        "Cu 1 4 4 -0.5 0.25 0\nAg 3.5 4 4 0.5 -0.25 0\n"
        for header in headers
    )
    text = text.replace("$6", '"1 2 3 4 5 6"').replace("$9", '"1 6 5 6 2 4 5 4 3"')
    (tmp_path / "units.xyz").write_text(text)
    (expected,) = dpdata.MultiSystems.from_file(str(tmp_path / "units.xyz"), "extxyz")
    found = details(tmp_path, "units.xyz")
    # dpdata puts the atoms in order of their names.
    forces = expected["forces"][:, np.argsort(expected["coords"][0, :, 0])]
    for key, values in (("e", expected["energies"]), ("f", forces), ("v", expected["virials"])):
        np.testing.assert_allclose(found[key][0].ravel(), values.ravel(), rtol=1e-10)


def test_python_imports_nothing_from_the_working_directory(tmp_path):
    ase.io.write(tmp_path / "run.traj", images(1))
    for module in ("ase", "numpy", "shutil", "linecache", "sitecustomize"):
        (tmp_path / f"{module}.py").write_text("open('imported', 'w')\n")
    paths = {"PYTHONPATH": f".::{tmp_path}"}
    # The wheel's command is a Python script that starts the program, and obeys PYTHONPATH itself.
    program = ROOT / "build/bin/dpsinter"
    paths["PATH"] = str(BIN)
    run(program, "neighbor-stat", "-s", "run.traj", "-r", 4, cwd=tmp_path, env=os.environ | paths)
    assert not (tmp_path / "imported").exists()


def test_without_ase_the_line_that_is_named_converts_the_file(tmp_path):
    name = "-it's $(touch expanded) `touch expanded`@2.cif"
    ase.io.write(tmp_path / "plain.cif", images())
    (tmp_path / "plain.cif").rename(tmp_path / name)
    alone = tmp_path / "bin/dpsinter"
    alone.parent.mkdir()
    shutil.copy(ROOT / "build/bin/dpsinter", alone)
    arguments = ("neighbor-stat", f"--system={name}", "-r", 4)
    done = run(alone, *arguments, cwd=tmp_path, env=os.environ | {"PATH": ""}, check=False)
    assert done.returncode == 1
    line = done.stdout[done.stdout.index("ase convert") :]
    run("/bin/sh", "-c", line, cwd=tmp_path, env=os.environ | {"PATH": f"{BIN}:/usr/bin:/bin"})
    close(details(tmp_path, "frames.xyz")["e"][1], energies(images()), 1e-4)
    close(details(tmp_path, f"./{name}")["e"][1], energies(images()), 1e-4)
    assert not (tmp_path / "expanded").exists()


def test_what_ase_cannot_read_is_refused_by_name(tmp_path):
    ase.io.write(tmp_path / "good.cif", images(1))
    cif = (tmp_path / "good.cif").read_text()
    for name, text, cause in [
        ("notes", "Some notes\non a run.\n", "ASE does not know its format either"),
        ("empty.cif", "data_nothing\n", "ASE cannot read it"),
        ("alloy.cif", cif.replace("1.0000\n", "0.5000\n"), "only partly occupied"),
        ("long.xyz", "1\n\nCu 0 0 0\nCu 2 0 0\n", "line 4: the number of atoms"),
    ]:
        (tmp_path / name).write_text(text)
        done = run(COMMAND, "neighbor-stat", "-s", name, "-r", 4, cwd=tmp_path, check=False)
        assert done.returncode == 1
        assert f"{name}: " in done.stdout and cause in done.stdout, done.stdout


def write_set(folder, count):
    """Copies of FRAME in a file that is mostly a hole, of which the first two are written."""
    (folder / "set.000").mkdir(parents=True)
    np.savetxt(folder / "type.raw", FRAME.types, fmt="%d")
    for key, row in (("coord", FRAME.positions), ("box", FRAME.cell)):
        path = folder / f"set.000/{key}.npy"
        array = np.lib.format.open_memmap(path, "w+", float, (count, row.size))
        array[:2] = row.ravel()
        array.flush()


def test_a_few_frames_are_tested_in_little_memory(tmp_path):
    write_set(tmp_path / "data", 2_000_000)

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))

    command = (COMMAND, "test", "-m", PLAIN, "-s", "data", "--threads", 1)
    assert "test data : 2\n" in run(*command, "-n", 2, cwd=tmp_path, preexec_fn=limit).stdout
    whole = run(*command, cwd=tmp_path, preexec_fn=limit, check=False)
    assert "data: its frames do not fit in memory" in whole.stdout


def test_labels_that_are_not_finite_enter_no_figure(tmp_path):
    write_set(tmp_path / "data", 2)
    values = FRAME.predict()
    forces = np.tile(values.forces.ravel() + 0.5, (2, 1))
    forces[1, 7] = np.nan
    np.save(tmp_path / "data/set.000/force.npy", forces)
    np.save(tmp_path / "data/set.000/energy.npy", [np.inf, values.energy + 2])
    np.save(tmp_path / "data/set.000/virial.npy", np.full((2, 9), np.nan))
    command = [COMMAND, "test", "-m", PLAIN, "-s", "data", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    errors = json.loads(done.stdout)["errors"]
    close([errors["force"]["rmse"], errors["energy"]["rmse"]], [0.5, 2], 1e-6)
    assert "virial" not in errors
    assert "the force label is not finite in 1 of 2 frames" in done.stderr

    run(COMMAND, "change-bias", PLAIN, "-s", "data", "-o", "shifted.dps", cwd=tmp_path)
    close(FRAME.predict(tmp_path / "shifted.dps").energy, values.energy + 2, 1e-5)
    arguments = ("model-devi", "-m", PLAIN, "-s", "data", "--real_error")
    assert "not finite" in run(COMMAND, *arguments, cwd=tmp_path, check=False).stdout
