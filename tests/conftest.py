"""Settings and fixtures shared by the whole suite."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.clusters import local_client

# The tests' arrays are small, and idle BLAS and OpenMP threads would spin on the other core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Every run draws the same examples, so a failure is never down to luck or to a slow machine.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Keep the imported modules and the collected tests out of every later garbage collection."""
    # On its first run, Hypothesis asks the collector who holds its generator, which freezing hides.
    given(st.none())(lambda _: None)()
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data() -> Path:
    """The folder of other people's data sets, which their licences keep out of this repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the reference data sets are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """Worker processes, whose working folder is not the test's. New ones take seconds to import."""
    with local_client(tmp_path_factory.mktemp("dask")) as found:
        yield found
