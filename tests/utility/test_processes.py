"""Training as real processes: under accelerate's launcher, and killed."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from harmbound.utility import UtilityModel

ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


def test_a_killed_run_resumes_to_the_same_weights(cli, tiny, pairs, write_csv, tmp_path):
    import torch

    command = ["utility", "train", write_csv(pairs), "--base", tiny(outputs=0), "--device", "cpu", "--json"]
    command += ["--batch-size", 2, "--epochs", 3, "--checkpoint-every", 5, "--learning-rate", 1e-3, "--out"]
    arguments = [sys.executable, "-m", "harmbound", *map(str, command), tmp_path / "killed"]
    environment = ENVIRONMENT | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=environment) as process:
        assert any(line.startswith("step 10 ") for line in process.stderr)
        process.kill()
    assert not (tmp_path / "killed/model.safetensors").exists()
    resumed, unbroken = cli(*command, tmp_path / "killed", "--resume"), cli(*command, tmp_path / "unbroken")
    assert "step 5 " not in resumed.err
    assert json.loads(resumed.out)["history"] == json.loads(unbroken.out)["history"]
    assert len({(tmp_path / run / "model.safetensors").read_bytes() for run in ("killed", "unbroken")}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_reach_the_result_of_one(cli, tiny, pairs, write_csv, tmp_path):
    # 31 training pairs in batches of 5: shares of 2 and 3, and at the end a process with none.
    command = [
        "utility",
        "train",
        write_csv(pairs[:39]),
        "--base",
        tiny(dropout=0.0),
        "--json",
        "--epochs",
        2,
    ]
    command += ["--batch-size", 5, "--validation", 0.2, "--learning-rate", 1e-4, "--out"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    launcher += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, "-m", "harmbound"]
    launched = subprocess.run(
        list(map(str, [*launcher, *command, tmp_path / "two"])),
        capture_output=True,
        text=True,
        env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"},
        timeout=300,
    )
    assert launched.returncode == 0, launched.stderr
    two, one = json.loads(launched.stdout), json.loads(cli(*command, tmp_path / "one", "--device", "cpu").out)
    assert (two["processes"], two["examples"]) == (2, 31)
    assert two["history"] == [pytest.approx(entry, abs=1e-4) for entry in one["history"]]
    margins = [
        model.utility([better for better, _ in pairs]) - model.utility([worse for _, worse in pairs])
        for model in (UtilityModel.load(tmp_path / run) for run in ("one", "two"))
    ]
    assert margins[0].mean() > 0.05
    np.testing.assert_allclose(*margins, atol=1e-3)
