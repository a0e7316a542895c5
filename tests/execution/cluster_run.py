"""Starts a Ray cluster of two nodes, runs an audit on it, and kills a worker meanwhile.

Arguments: a folder for the results, then the command. It must be the first process of a namespace
whose network is loopback alone, since Ray tries outside addresses as it starts.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from repcore.cli import run
from repcore.workflows import counting_parts

ADDRESS = "127.0.0.1:6379"


def start_node(*options):
    shared = ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"]
    shared += ["--node-ip-address=127.0.0.1", "--disable-usage-stats"]
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", *shared, *options]
    subprocess.run(command, check=True)


def measuring_workers():
    """Each one's process and its node's. Only a task that measures loads torch."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_busy = (process / "cmdline").read_bytes().startswith(b"ray::attempt")
            if is_busy and b"libtorch" in (process / "maps").read_bytes():
                parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
                yield int(process.name), int(parent)


def watch(seen):
    while True:
        for worker, node in measuring_workers():
            seen["nodes"][node] = True
            if not seen["killed"]:
                os.kill(worker, signal.SIGKILL)
                seen["killed"] = worker
        time.sleep(0.2)


def main(folder, *command):
    assert os.getpid() == 1
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    counting_parts.PART_SIZE = 1
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as session:
        start_node("--head", "--include-dashboard=false", f"--temp-dir={session}")
        start_node(f"--address={ADDRESS}")
        corpus, names = (command[command.index(flag) + 1] for flag in ("--corpus", "--entities"))
        seen = {"nodes": {}, "killed": None}
        counting = ["count", corpus, "--entities", names, "-o", f"{folder}/counts"]
        seen["count"] = run([*counting, "--cluster", ADDRESS])
        threading.Thread(target=watch, args=[seen], daemon=True).start()
        seen["audit"] = run(
            [*command, "missing model", "--cluster", ADDRESS, "-o", f"{folder}/out"]
        )
        Path(folder, "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
