"""The nodes of a cluster: waiting for them, and making sure that they run this code."""

import socket
import sys
import time
from pathlib import Path
from typing import Any

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.fingerprints import installation
from labelgap.pipeline.wording import counted

# A worker's first set-up installs every dependency.
_WAIT_SECONDS = 900


def cluster_cpus() -> int:
    return max(int(sum(node["Resources"].get("CPU", 0) for node in _alive())), 1)


def largest_memory() -> float:
    """Return the most memory that a task can ask for and still be placed."""
    return float(max(node["Resources"].get("memory", 0) for node in _working() or _alive()))


def wait_for_nodes(expected: int | None) -> None:
    """Wait for that many nodes: by default, those that the cluster launcher was told to keep."""
    expected = expected or _launched_nodes()
    deadline, reported = time.monotonic() + _WAIT_SECONDS, 0
    while (n_nodes := len(_alive())) < expected:
        if time.monotonic() > deadline:
            raise InputError(
                f"Only {n_nodes} of {expected} nodes joined in {_WAIT_SECONDS // 60} minutes. "
                f"`ray monitor cluster/config.yaml` shows why; --nodes {n_nodes} runs without them."
            )
        if n_nodes != reported:
            print(f"Waiting for nodes: {n_nodes} of {expected} are up", file=sys.stderr, flush=True)
            reported = n_nodes
        time.sleep(1)


def describe_cluster(cpus: int) -> str:
    return f"Using {counted(cpus, 'CPU')} on {counted(len(_alive()), 'node')}"


def check_nodes() -> None:
    """Refuse a cluster on which a node has other code. Tasks check again, for nodes that join."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    check: Any = ray.remote(num_cpus=0, max_retries=0)(require_installation)
    calls = {
        node["NodeManagerHostname"]: check.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote(installation())
        for node in _working()
    }
    for host, call in calls.items():
        try:
            ray.get(call)
        except InputError as error:
            raise InputError(str(getattr(error, "cause", error))) from None
        except ray.exceptions.RayError as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise InputError(f"Node {host} cannot run this labelgap: {cause}") from None


def require_installation(expected: dict[str, str]) -> None:
    if different := [name for name, state in expected.items() if installation().get(name) != state]:
        raise InputError(
            f"Node {socket.gethostname()} has another version of {', '.join(different)} than the "
            "sweep. Run `ray up` again, or install the same versions everywhere."
        )


def _alive() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def _working() -> list[dict[str, Any]]:
    return [node for node in _alive() if node["Resources"].get("CPU")]


def _launched_nodes() -> int:
    import yaml

    # The launcher leaves its resolved configuration on the head.
    path = Path.home() / "ray_bootstrap_config.yaml"
    config = (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}
    kinds = config.get("available_node_types", {}).values()
    return 1 + sum(int(kind.get("min_workers", 0)) for kind in kinds)
