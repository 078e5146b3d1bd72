from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    """A second member for a committee: the plain model after a change to one weight matrix."""
    from tensorflow.core.framework.graph_pb2 import GraphDef

    source = Path(__file__).parents[1] / "fixtures/models/plain/model.pb"
    graph = GraphDef.FromString(source.read_bytes())
    for node in graph.node:
        if node.name == "layer_1_type_0/matrix":
            tensor = node.attr["value"].tensor
            tensor.tensor_content = (np.frombuffer(tensor.tensor_content) * 1.5).tobytes()
    path = tmp_path_factory.mktemp("models") / "other.pb"
    path.write_bytes(graph.SerializeToString())
    return path
