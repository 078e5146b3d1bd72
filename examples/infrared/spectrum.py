"""Computes the infrared spectrum of water from a trajectory and a model of its Wannier centres."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from ase import Atoms, units
from ase.io import read
from numpy.typing import NDArray

from dpsinter.infer import DeepDipole

Floats = NDArray[np.float64]

# Each oxygen atom has eight valence electrons around it, and the model gives their mean position.
ION_CHARGES = {"O": 6, "H": 1}
CENTRE_CHARGE = -8
LONGEST_LAG = 500  # This is in fs, and sets the resolution to about 30 per cm.


def total_dipole(atoms: Atoms, model: DeepDipole) -> Floats:
    """In e·Å. The positions must be unwrapped, or the dipole would jump at the cell's faces."""
    types = [model.get_type_map().index(symbol) for symbol in atoms.symbols]
    offsets = model.eval(atoms.positions, atoms.cell.array, types)[0]
    centres = (atoms.positions + offsets)[atoms.symbols == "O"]
    ions = [ION_CHARGES[symbol] for symbol in atoms.symbols] @ atoms.positions
    return np.asarray(ions + CENTRE_CHARGE * centres.sum(axis=0))


def absorption(dipoles: Floats, interval: float, volume: float, kelvin: float) -> Floats:
    """Rows of the wavenumber and of n·α, both per cm. `interval` is in fs, and `volume` in Å³."""
    current = np.diff(dipoles, axis=0) / interval
    count = min(int(LONGEST_LAG / interval), len(current) // 2)
    products = [np.vdot(current[lag:], current[: len(current) - lag]) for lag in range(count)]
    correlation = np.array(products) / (len(current) - np.arange(count))
    correlation *= np.hanning(2 * count + 1)[count:-1]
    frequency = np.fft.rfftfreq(8 * count, interval)
    power = interval * (2 * np.fft.rfft(correlation, 8 * count).real - correlation[0])
    # A difference of two frames underrates a fast vibration by this factor.
    power /= np.sinc(frequency * interval) ** 2
    light = units._c * 1e-5  # This is in Å/fs.
    per_angstrom = (
        2 * np.pi * units.Hartree * units.Bohr * power / (3 * light * volume * units.kB * kelvin)
    )
    return 1e8 * np.column_stack([frequency / light, per_angstrom])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trajectory", help="any file that ASE reads, with unwrapped positions")
    parser.add_argument("model", help="a dipole model of the Wannier centres")
    parser.add_argument("--interval", type=float, default=2, help="between frames, in fs")
    parser.add_argument("--temperature", type=float, default=330, help="in K")
    arguments = parser.parse_args()

    frames, model = read(arguments.trajectory, ":"), DeepDipole(arguments.model)
    dipoles = np.array([total_dipole(atoms, model) for atoms in frames])
    table = absorption(dipoles, arguments.interval, frames[0].get_volume(), arguments.temperature)
    table = table[table[:, 0] <= 4200]
    np.savetxt("spectrum.txt", table, header="wavenumber (1/cm), n * alpha (1/cm)")

    plt.rcParams["svg.fonttype"] = "none"
    plt.figure(figsize=(6, 3), layout="constrained")
    plt.plot(*table.T)
    plt.xlabel("Wavenumber (cm⁻¹)")
    plt.ylabel("n·α (cm⁻¹)")
    plt.savefig("spectrum.svg", metadata={"Date": None})
    print(f"wrote spectrum.txt and spectrum.svg, from {len(frames)} frames")


if __name__ == "__main__":
    main()
