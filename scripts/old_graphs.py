"""Graphs with random weights, laid out as earlier versions of DeePMD-kit laid theirs out.

Today's DeePMD-kit runs such graphs but no longer writes them. They use its own ops, so that it can
label them like any other test model.
"""

from dataclasses import dataclass
from typing import Any

import fixture_data
import numpy as np
from deepmd.tf.env import op_module, tf

SEL = [30, 24]
SLOTS = sum(SEL)
EMBEDDING = [2, 4]
FITTING = [5, 5]
AXES = 2
DESCRIPTOR = EMBEDDING[-1] * AXES
ATOM_ENER = [None, -2.5]


@dataclass(frozen=True)
class Version:
    """What differs between versions. Those with `atom_ener` add it next to the vacuum term."""

    joined: bool  # The embeddings of all types meet the environment in one product.
    gelu: bool  # The activation is GELU, written out in elementary ops.
    zero_matrix: bool  # An excluded pair is a product with zeros, and not a filled tensor.
    excluded: tuple[tuple[int, int], ...]
    atom_ener: bool = True
    by_type: bool = False  # It takes one frame, and its descriptors stay apart by type.


VERSIONS = {
    "version-0.12": Version(
        joined=True, gelu=False, zero_matrix=False, excluded=(), atom_ener=False, by_type=True
    ),
    "version-1.2": Version(joined=True, gelu=True, zero_matrix=True, excluded=((1, 1),)),
    "version-1.3": Version(joined=False, gelu=False, zero_matrix=True, excluded=((0, 0),)),
    "version-2.0": Version(joined=False, gelu=False, zero_matrix=False, excluded=((0, 0),)),
}


class Builder:
    def __init__(self, version: Version) -> None:
        self.version = version
        self.random = np.random.default_rng(5)

    def weights(self, widths: list[int]) -> list[tuple[tf.Tensor, ...]]:
        shapes = zip(widths, widths[1:], strict=False)
        return [
            tuple(tf.constant(self.random.normal(0, 0.6, s)) for s in (shape, (1, shape[1])))
            for shape in shapes
        ]

    def activate(self, x: tf.Tensor) -> tf.Tensor:
        if not self.version.gelu:
            return tf.tanh(x)
        inner = float(np.sqrt(2 / np.pi)) * (x + 0.044715 * tf.pow(x, 3))
        return x * (0.5 * (1.0 + tf.tanh(inner)))

    def embed(self, rows: tf.Tensor, count: int, excluded: bool) -> tf.Tensor:
        x = tf.slice(tf.reshape(rows, [-1, 4]), [0, 0], [-1, 1])
        if excluded:
            x = tf.matmul(x, tf.zeros((1, EMBEDDING[-1]), tf.float64))
        else:
            for matrix, bias in self.weights([1, *EMBEDDING]):
                x = tf.concat([x, x], 1) + self.activate(tf.matmul(x, matrix) + bias)
        return tf.reshape(x, [-1, count, EMBEDDING[-1]])

    def describe(self, environment: tf.Tensor, centre: int) -> tf.Tensor:
        def product(rows: tf.Tensor, count: int, embedded: tf.Tensor) -> tf.Tensor:
            return tf.matmul(tf.reshape(rows, [-1, count, 4]), embedded, transpose_a=True)

        embeddings, products = [], []
        for neighbor, count in enumerate(SEL):
            rows = tf.slice(environment, [0, 4 * sum(SEL[:neighbor])], [-1, 4 * count])
            excluded = (centre, neighbor) in self.version.excluded
            if excluded and not self.version.zero_matrix:
                zeros = tf.fill((tf.shape(rows)[0], 4, EMBEDDING[-1]), 0.0)
                products.append(tf.cast(zeros, tf.float64))
                continue
            embeddings.append(self.embed(rows, count, excluded))
            products.append(product(rows, count, embeddings[-1]))
        if self.version.joined:
            moments = product(environment, SLOTS, tf.concat(embeddings, 1))
        else:
            moments = products[0] + products[1]
        moments *= 1 / SLOTS
        return tf.matmul(moments, tf.slice(moments, [0, 0, 0], [-1, -1, AXES]), transpose_a=True)

    def fit(self, descriptor: tf.Tensor, centre: int) -> tf.Tensor:
        first, second, last = self.weights([DESCRIPTOR, *FITTING, 1])

        def network(x: tf.Tensor) -> tf.Tensor:
            x = self.activate(tf.matmul(x, first[0]) + first[1])
            x += self.activate(tf.matmul(x, second[0]) + second[1])
            return tf.matmul(x, last[0]) + last[1]

        energy = network(descriptor)
        if self.version.atom_ener and ATOM_ENER[centre] is not None:
            energy += ATOM_ENER[centre] - network(tf.zeros_like(descriptor))
        return energy

    def statistics(self) -> tuple[tf.Tensor, tf.Tensor]:
        means = [np.tile([0.1 + centre / 50, 0, 0, 0], SLOTS) for centre in range(2)]
        deviations = [np.tile([0.12, 0.09, 0.09, 0.09], SLOTS) * (1 + c / 10) for c in range(2)]
        return tf.constant(np.array(means)), tf.constant(np.array(deviations))

    def build(self) -> None:
        attributes: dict[str, Any] = {
            "model_attr/model_type": "ener",
            "model_attr/model_version": "1.1",
            "model_attr/tmap": " ".join(fixture_data.ALLOY),
            "descrpt_attr/rcut": np.float64(4.6),
            "descrpt_attr/ntypes": 2,
            "fitting_attr/dfparam": 0,
            "fitting_attr/daparam": 0,
        }
        for name, value in attributes.items():
            tf.constant(value, name=name)
        natoms = tf.placeholder(tf.int32, [4], "t_natoms")
        environment, slopes, offsets, neighbors = op_module.descrpt_se_a(
            tf.reshape(tf.placeholder(tf.float64, [None], "t_coord"), [-1, 3 * natoms[1]]),
            tf.reshape(tf.placeholder(tf.int32, [None], "t_type"), [-1, natoms[1]]),
            natoms,
            tf.reshape(tf.placeholder(tf.float64, [None], "t_box"), [-1, 9]),
            tf.placeholder(tf.int32, [None], "t_mesh"),
            *self.statistics(),
            rcut_a=-1,
            rcut_r=4.6,
            rcut_r_smth=0.7,
            sel_a=SEL,
            sel_r=[0, 0],
        )

        # Atoms and their values share one axis, so offsets are multiples of the width.
        def of_type(tensor: tf.Tensor, centre: int, width: int) -> tf.Tensor:
            start = natoms[2] * width if centre else 0
            part = tf.slice(tensor, [0, start], [-1, natoms[2 + centre] * width])
            return tf.reshape(part, [-1, width])

        def join(parts: list[tf.Tensor], width: int) -> tf.Tensor:
            frames = 1 if self.version.by_type else tf.shape(environment)[0]
            shaped = [tf.reshape(p, [frames, natoms[2 + t] * width]) for t, p in enumerate(parts)]
            return tf.concat(shaped, 1)

        parts = [self.describe(of_type(environment, t, 4 * SLOTS), t) for t in range(2)]
        if self.version.by_type:
            parts = [tf.reshape(part, [-1, DESCRIPTOR]) for part in parts]
        else:
            descriptors = join(parts, DESCRIPTOR)
            parts = [of_type(descriptors, t, DESCRIPTOR) for t in range(2)]
        energies = join([self.fit(part, t) for t, part in enumerate(parts)], 1)
        tf.reduce_sum(tf.identity(energies, "o_atom_energy"), axis=1, name="o_energy")

        [gradient] = tf.gradients(energies, environment)
        sizes = {"n_a_sel": SLOTS, "n_r_sel": 0}
        forces = op_module.prod_force_se_a(gradient, slopes, neighbors, natoms, **sizes)
        virials = op_module.prod_virial_se_a(gradient, slopes, offsets, neighbors, natoms, **sizes)
        tf.identity(forces, "o_force")
        tf.identity(virials[0], "o_virial")
        tf.identity(virials[1], "o_atom_virial")


def with_names_of_version_0(graph: tf.GraphDef) -> tf.GraphDef:
    """Today's DeePMD-kit does not know these names, so a graph gets them after it is labelled."""
    names = {
        "o_energy": "energy_test",
        "o_atom_energy": "atom_energy_test",
        "descrpt_attr/rcut": "t_rcut",
        "descrpt_attr/ntypes": "t_ntypes",
    }
    renamed = tf.GraphDef()
    for node in graph.node:
        node.name = names.get(node.name, node.name)
        node.input[:] = [names.get(name, name) for name in node.input]
        node.op = node.op.replace("DescrptSeA", "DescrptNorot")
        if "_attr/" not in node.name:
            renamed.node.append(node)
    return renamed


def build(name: str) -> tf.GraphDef:
    with tf.Graph().as_default() as graph:
        Builder(VERSIONS[name]).build()
    return graph.as_graph_def()
