"""Runs the files of `dpsinter export` on ONNX Runtime or MindSpore, behind `DeepPot`'s methods.

They are extras: `pip install dpsinter[onnx]` or `dpsinter[mindspore]`.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import cast

from dpsinter._exported import ExportedPotential
from dpsinter._native import Error, Potential
from dpsinter._sessions import read_graph
from dpsinter.infer import DeepPot

__all__ = ["load"]


class _ExportedPot(DeepPot):
    def __init__(self, path: str | PathLike[str], providers: Sequence[object] | None) -> None:
        try:
            exported = ExportedPotential(read_graph(Path(path)), providers)
        except Error as error:
            raise Error(f"{path}: {error}") from None
        self._adopt(cast(Potential, exported), path)


def load(path: str | PathLike[str], *, providers: str | Sequence[object] | None = None) -> DeepPot:
    """Opens an exported file. The result has every method of `DeepPot` but `eval_descriptor`.

    Args:
        path: An ONNX or MindIR file that dpsinter wrote.
        providers: ONNX Runtime's execution providers, in its own form and order of preference,
            such as "CANNExecutionProvider". By default the CPU's. MindSpore takes its device from
            `mindspore.set_device`.
    """
    return _ExportedPot(path, [providers] if isinstance(providers, str) else providers)
