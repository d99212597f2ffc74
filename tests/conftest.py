import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# At Ray's usual low priority, its workers would starve beside the other tests.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112

WITH_RAY = ("process_faults", "commands", "faults", "report", "actors", "sweep")


def pytest_collection_modifyitems(items):
    """Start the slow files first, so that the quick ones even out the processes at the end."""
    places = {f"test_{name}": place for place, name in enumerate(WITH_RAY)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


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
