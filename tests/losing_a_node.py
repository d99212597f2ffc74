"""Runs toy.toml on two Ray nodes on loopback, and removes one while it is fitting."""

import os
import tempfile
import threading
import time
from pathlib import Path

from labelgap.pipeline.cli import app


def main():
    from ray.cluster_utils import Cluster

    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        os.environ["RAY_TMPDIR"] = scratch
        cluster = Cluster()
        cluster.add_node(num_cpus=1, include_dashboard=False)
        doomed = cluster.add_node(num_cpus=1)

        def remove_once_both_work():
            log = Path("fitting")
            while not log.exists() or len(set(log.read_text().split())) < 2:
                time.sleep(0.05)
            cluster.remove_node(doomed, allow_graceful=False)
            print("the node is gone")

        threading.Thread(target=remove_once_both_work, daemon=True).start()
        try:
            app(["sweep", "toy.toml", "--out", "out", "--address", cluster.address, "--nodes", "2"])
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()
