import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of benchmark sets that LABELGAP_DATA names. Tests never download them."""
    folder = os.environ.get("LABELGAP_DATA")
    if not folder or not (Path(folder) / "enron").is_dir():
        pytest.skip("set LABELGAP_DATA to a folder that holds the benchmark sets")
    return Path(folder)


@pytest.fixture(scope="module")
def shared_ray():
    """One local Ray for all the sweeps of a test module, since starting it takes seconds."""
    from labelgap.pipeline.ray_backend.session import ray_session

    with ray_session(None, 2):
        yield
