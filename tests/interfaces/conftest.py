import pytest

pytest.register_assert_rewrite("lmp", "outputs", "server", "support", "training")

from support import ROOT, run  # noqa: E402
from training import write_system  # noqa: E402


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What `cmake --install` gives."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", ROOT / "build", "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def c_example(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    run("cmake", "-S", ROOT / "examples/c", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder / "energy"


@pytest.fixture
def work(tmp_path):
    """A folder with `data` to train on."""
    write_system(tmp_path / "data")
    return tmp_path
