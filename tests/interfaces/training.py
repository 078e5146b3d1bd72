"""A small training run in a folder of its own."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

import numpy as np
from support import BIN, PLAIN, alloy, run

from dpsinter import DeepPot

DPSINTER = BIN / "dpsinter"
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1"}
ENDLESS = {"training__numb_steps": 10**8, "training__save_freq": 10**8}
# MPICH comes from PyPI, and Open MPI from Debian.
LAUNCHERS = {
    "mpich": [BIN / "mpiexec"],
    "openmpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
}


def write_system(folder, frames=6, seed=0, names=("Cu", "Ag"), only=None, shift=0.0, **arrays):
    """Cells of 16 atoms with PLAIN's labels, and `shift` eV more for each Cu atom."""
    cells = [alloy((2, 2, 1), seed + index) for index in range(frames)]
    types = cells[0].types if only is None else np.full(16, only)
    box, coord = (
        np.array([getattr(c, key).ravel() for c in cells]) for key in ("cell", "positions")
    )
    energy, force, virial, atomic, _ = DeepPot(PLAIN).eval(coord, box, types, atomic=True)
    labels = {"energy": energy + shift * np.sum(types == 0), "force": force, "virial": virial}
    (folder / "set.000").mkdir(parents=True)
    for name, array in (
        {"box": box, "coord": coord, "atom_ener": atomic} | labels | arrays
    ).items():
        if array is not None:
            np.save(folder / f"set.000/{name}.npy", array.reshape(frames, -1))
    order = [names.index(name) if name in names else 0 for name in ("Cu", "Ag")]
    np.savetxt(folder / "type.raw", np.array(order)[types], fmt="%d")
    (folder / "type_map.raw").write_text("\n".join(names))


def script(**changes):
    """Each change has a key's path as its name, with `__` between the levels."""
    descriptor = {"type": "se_e2_a", "rcut": 4.0, "neuron": [4, 8], "axis_neuron": 2}
    data = {"systems": ["../data"], "batch_size": 1}
    made = {
        "model": {
            "type_map": ["Cu", "Ag"],
            "descriptor": descriptor,
            "fitting_net": {"neuron": [8, 8]},
        },
        "learning_rate": {"start_lr": 0.01, "stop_lr": 0.001, "decay_steps": 10},
        "loss": {},
        "training": {"training_data": data, "numb_steps": 40, "disp_freq": 10, "seed": 1},
    }
    for path, value in changes.items():
        *sections, key = path.split("__")
        section = made
        for name in sections:
            section = section[name]
        section[key] = value
    return made


class Run:
    def __init__(self, folder, **changes):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        (folder / "input.json").write_text(json.dumps(script(**changes)))

    def __truediv__(self, name):
        return self.folder / name

    def command(self, *words, ranks=1, program=DPSINTER, mpi="mpich", shell=False):
        launcher = [*LAUNCHERS[mpi], "-n", ranks] if ranks > 1 else []
        # The shell stays, as the parent of the rank, because it has more to do.
        launcher += ["sh", "-c", '"$@"; exit $?', "sh"] if shell else []
        return [str(word) for word in (*launcher, program, *words)]

    def call(self, *words, check=True, env=None, **how):
        done = run(
            *self.command(*words, **how),
            cwd=self.folder,
            env=ENVIRONMENT | (env or {}),
            check=check,
        )
        assert check or done.returncode != 0, done.stdout
        return done.stdout

    def train(self, *flags, **how):
        self.output = self.call("train", "input.json", *flags, **how)
        return self

    def refusal(self, *flags, **how):
        return self.call("train", "input.json", *flags, check=False, **how)

    @contextmanager
    def running(self, **how):
        """The process of a run that is past its first steps."""
        command = self.command("train", "input.json", **how)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(command, cwd=self.folder, env=ENVIRONMENT, **options)
        try:
            curve = self / "lcurve.out"
            while not (curve.exists() and curve.read_text().count("\n") > 2):
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.01)
            yield process
        finally:
            process.kill()

    def interrupt(self, number, **how):
        """Sends a signal once the run is past its first steps. Returns its status and output."""
        with self.running(**how) as process:
            process.send_signal(number)
            output = process.communicate(timeout=60)[0]
        return process.returncode, output

    def curve(self):
        return np.atleast_1d(np.genfromtxt(self / "lcurve.out", names=True))

    def errors(self, model="model.ckpt", system="../data"):
        return json.loads(self.call("test", "-m", model, "-s", system, "--json", "-v", "ERROR"))[
            "errors"
        ]

    def tensors(self, name="model.ckpt.dps"):
        data = (self / name).read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:start])
        del header["__metadata__"]
        kinds = {"F64": np.float64, "F32": np.float32}
        return {
            key: np.frombuffer(data[start:][slice(*entry["data_offsets"])], kinds[entry["dtype"]])
            for key, entry in header.items()
        }


def changed(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}
