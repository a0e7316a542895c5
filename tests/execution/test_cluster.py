import json
import os
import secrets
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from small_audit import results_in

import repcore
from repcore import InputError
from repcore.execution import cluster
from repcore.execution.cluster import slot_on
from repcore.execution.tasks import Slot

NAMESPACE = ("unshare", "-n", "-p", "-f", "--kill-child", "--mount-proc")
needs_ray = pytest.mark.skipif(find_spec("ray") is None, reason="Ray is not installed")


@pytest.mark.slow
@needs_ray
def test_two_nodes_give_the_local_results_though_a_worker_is_killed(scene, can_run, tmp_path):
    if not can_run(*NAMESPACE, "ip", "link", "set", "lo", "up"):
        pytest.skip("Ray starts only in a network namespace, which needs root, unshare and ip")
    settings = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        # By default its workers yield to everything else, and starve beside other tests.
        "RAY_worker_niceness": "0",
        "REPCORE_CACHE": str(tmp_path / "cache"),
    }
    script = Path(__file__).with_name("cluster_run.py")
    with (tmp_path / "log").open("w") as log:
        command = [*NAMESPACE, sys.executable, script, tmp_path, *scene.arguments]
        done = subprocess.run(
            command, env=os.environ | settings, stdout=log, stderr=log, timeout=900
        )
    log = (tmp_path / "log").read_text()
    assert done.returncode == 0, log
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert (seen["count"], seen["audit"]) == (0, 2), log
    assert seen["killed"]
    assert len(seen["nodes"]) == 2
    assert results_in(tmp_path / "out") == scene.expected
    assert list(repcore.Audit.load(tmp_path / "out").failures) == ["missing model"]

    there = repcore.CountResult.load(tmp_path / "counts")
    here = repcore.count(scene.folder / "corpus", scene.folder / "names.txt")
    assert vars(there) == vars(here)
    assert len(list((tmp_path / "cache/counts").iterdir())) == 3


@pytest.mark.parametrize(
    ("nodes", "device", "threads", "expected"),
    [
        ([{"CPU": 64}], "auto", None, Slot("cpu", 8)),
        ([{}, {"CPU": 4}, {"CPU": 16}], "auto", None, Slot("cpu", 4)),
        ([{"CPU": 2}, {"CPU": 24, "GPU": 4}], "auto", None, Slot("cuda", 6)),
        ([{"CPU": 24, "GPU": 4}], "cpu", 12, Slot("cpu", 12)),
        ([{"CPU": 4}], "cuda", None, "no GPU"),
        ([{"CPU": 4}], "cpu", 5, "largest node has 4"),
        ([{}], "auto", None, "no node"),
    ],
)
def test_a_task_asks_for_what_some_node_has(nodes, device, threads, expected):
    if isinstance(expected, Slot):
        assert slot_on(nodes, device, threads) == expected
    else:
        with pytest.raises(InputError, match=expected):
            slot_on(nodes, device, threads)


@needs_ray
def test_a_wrong_address_is_refused_before_ray_is_imported(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        deaf = f"127.0.0.1:{closed.getsockname()[1]}"
        for address, cause in ((deaf, "no cluster answers"), ("127.0.0.1", "address is auto")):
            outcome = cli("audit", ".", "--cluster", address)
            assert (outcome.status, outcome.err.count(cause)) == (2, 1)
    assert "ray" not in sys.modules


def test_without_ray_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda _: None)
    assert "repcore[ray]" in cli("audit", ".", "--cluster", "auto").err
