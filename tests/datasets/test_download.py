import functools
import gzip
import hashlib
import http.server
import tarfile
import threading
import zipfile

import pytest

from jaxdl import datasets
from jaxdl.datasets._download import read

CONTENT = b"1,2,3\n"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves one file in four packings, on the loopback address."""
    monkeypatch.delenv("JAXDL_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    (tmp_path / "rows.csv").write_bytes(CONTENT)
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(CONTENT))
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "rows.csv", "rows.csv")
    with tarfile.open(tmp_path / "12345", "w:gz") as archive:
        archive.add(tmp_path / "rows.csv", "Folder/rows.csv")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize("served", ["rows.csv", "rows.csv.gz", "all.zip", "12345"])
def test_a_file_is_downloaded_once_and_checked(server, served, tmp_path):
    file = served if "rows" in served else "rows.csv"
    assert read("set", file, CHECKSUM, server + served) == CONTENT
    (tmp_path / served).unlink()
    assert read("set", file, CHECKSUM, server + served) == CONTENT
    with pytest.raises(ValueError, match="differs from the published file"):
        read("set", file, "0" * 64, server + served)


def test_the_users_folder_replaces_downloading(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXDL_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="has no fashion-mnist/train-images"):
        datasets.fashion_mnist()
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(CONTENT)[:-5])
    with pytest.raises(ValueError, match="is damaged"):
        datasets.fashion_mnist()
