"""An exported graph, opened in the library of its format."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, Protocol

from numpy.typing import NDArray

from dpsinter._native import Error

Tensors = Sequence[NDArray[Any]]


class Session(Protocol):
    description: str | None  # What the file records under "dpsinter".
    shapes: list[list[int | None]]  # Of the inputs. A free extent is None.

    def run(self, inputs: Tensors) -> Tensors: ...


def _require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"running this file needs {module}: pip install {extra}") from error


def _require_providers(names: Sequence[object], working: Sequence[str]) -> None:
    """ONNX Runtime would only warn, and run on the CPU."""
    for name in names:
        if name not in working:
            raise Error(f"ONNX Runtime has no {name!r} that works, only {', '.join(working)}")


class _Onnx:
    def __init__(self, data: bytes, providers: Sequence[object] | None) -> None:
        runtime = _require("onnxruntime", "onnxruntime")
        providers = list(providers or ["CPUExecutionProvider"])
        names = [one[0] if isinstance(one, tuple) else one for one in providers]
        _require_providers(names, runtime.get_available_providers())
        options = runtime.SessionOptions()
        options.log_severity_level = 3
        try:
            self._session = runtime.InferenceSession(data, options, providers=providers)
        except Exception as error:
            raise Error(f"ONNX Runtime cannot open it: {error}") from None
        _require_providers(names, self._session.get_providers())
        self._session.disable_fallback()
        self.description = self._session.get_modelmeta().custom_metadata_map.get("dpsinter")
        ports = self._session.get_inputs()
        self._names = [port.name for port in ports]
        self.shapes = [[n if isinstance(n, int) else None for n in port.shape] for port in ports]

    def run(self, inputs: Tensors) -> Tensors:
        return self._session.run(None, dict(zip(self._names, inputs, strict=True)))


class _MindIr:
    def __init__(self, data: bytes) -> None:
        self._mindspore = _require("mindspore", "mindspore==2.10.0")
        try:
            file = _require("mindspore.train.mind_ir_pb2", "mindspore").ModelProto.FromString(data)
            self.description = file.user_info.get("dpsinter")
            self.shapes = [list(port.tensor[0].dims) for port in file.graph.input]
            if self.description is not None:
                # MindSpore reads only from a file, and only from one with this suffix.
                with TemporaryDirectory() as folder:
                    path = Path(folder, "graph.mindir")
                    path.write_bytes(data)
                    self._cell = self._mindspore.nn.GraphCell(self._mindspore.load(str(path)))
        except Exception as error:
            raise Error(f"MindSpore cannot open it: {error}") from None

    def run(self, inputs: Tensors) -> Tensors:
        return [one.asnumpy() for one in self._cell(*map(self._mindspore.Tensor, inputs))]


def read_graph(path: Path) -> bytes:
    try:
        if path.stat().st_size >= 2**31:
            raise Error("it is past the limit of 2 GB")
        if not path.is_file():
            raise Error("it is not a file")
        return path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror}") from None


def open_session(data: bytes, providers: Sequence[object] | None) -> Session:
    if b"\x12\x09MindSpore" in data[:32]:
        if providers:
            raise Error("providers are for ONNX; choose MindSpore's with mindspore.set_device")
        return _MindIr(data)
    if not data.startswith(b"\x08"):
        raise Error("it is not ONNX or MindIR; open other models with dpsinter.DeepPot")
    return _Onnx(data, providers)
