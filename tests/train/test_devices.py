import json
import os
import re
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxdl
from jaxdl.train._runner import Runner
from tests.train.spread import X, figures, run


@pytest.fixture(scope="module")
def alone():
    return run()


@pytest.mark.parametrize("shard_tables", [False, True])
def test_two_devices_match_one_without_gathering_the_images(alone, shard_tables, monkeypatch):
    programs, start = [], Runner.__init__

    def record(self, *args):
        start(self, *args)
        compiled = self._run
        self._run = lambda *a: (
            programs.append(compiled.lower(*a).compile().as_text()) or compiled(*a)
        )

    monkeypatch.setattr(Runner, "__init__", record)
    mesh = jax.make_mesh((2,), ("data",), devices=jax.devices("cpu"))
    trained = run(mesh=mesh, shard_tables=shard_tables)
    np.testing.assert_allclose(figures(trained), figures(alone), atol=1e-5)
    table = trained.variables["params"]["Embed_0"]["embedding"]
    assert table.addressable_shards[0].data.shape == (5 if shard_tables else 10, 4)
    assert "f32[8,4,4,4]" in programs[0]
    assert not re.search(r"f32\[16,\d,\d,\d", programs[0])


@pytest.mark.slow
def test_two_processes_match_one_and_resume_and_export(alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    command = [sys.executable, "-m", "tests.train.spread", address]
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"JAX_PLATFORMS": "cpu"}}
    processes = [subprocess.Popen([*command, rank, tmp_path], **options) for rank in "01"]
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    for output in outputs:
        np.testing.assert_allclose(json.loads(output.splitlines()[-1]), figures(alone), atol=1e-5)
    np.testing.assert_allclose(
        jaxdl.load(tmp_path / "model").predict(X), alone.predict(X), atol=1e-5
    )
