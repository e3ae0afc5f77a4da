"""A real Ray cluster of two nodes on loopback, in a process and a folder of its own."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from asktwice.runs.cluster import private_ray
from tests.support.paths import ROOT


@dataclass
class TwoNodes:
    address: str
    folder: Path
    process: psutil.Process
    variables: dict
    """What a driver's environment needs in order to join."""

    def workers(self):
        found = []
        for child in self.process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "AskTwiceWorker" in " ".join(child.cmdline()):
                    found.append(child)
        return found


@contextlib.contextmanager
def two_nodes():
    # Ray's socket paths must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_TMPDIR": folder}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
        with subprocess.Popen(
            [sys.executable, "-m", "tests.support.cluster"],
            cwd=ROOT,
            env={**inherited, **variables, "ASKTWICE_CACHE_DIR": f"{folder}/cache"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:"), "the cluster did not start"
            yield TwoNodes(address, Path(folder), psutil.Process(process.pid), variables)


if __name__ == "__main__":
    with private_ray():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            for _ in range(2):
                cluster.add_node(num_cpus=1, include_dashboard=False, dashboard_agent_listen_port=0)
            print(cluster.address, flush=True)
            sys.stdin.read()
        finally:
            cluster.shutdown()
