"""Deep Potential models, with no TensorFlow or PyTorch. The names are DeePMD-kit's."""

from dpsinter import _libraries

_libraries.load_core()

from dpsinter._compress import compress, distil  # noqa: E402
from dpsinter._native import Error  # noqa: E402
from dpsinter._native import version as __version__  # noqa: E402
from dpsinter.algorithms import Algorithm  # noqa: E402
from dpsinter.infer import DeepPot, DeepPotential, calc_model_devi  # noqa: E402

__all__ = [
    "Algorithm",
    "DeepPot",
    "DeepPotential",
    "Error",
    "__version__",
    "calc_model_devi",
    "compress",
    "distil",
]
