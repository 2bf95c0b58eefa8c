"""Reading a data set's files: from the folder named by JAXDL_DATA, or downloaded and cached."""

import gzip
import hashlib
import os
from pathlib import Path

import pooch


def read(dataset: str, file: str, sha256: str, url: str) -> bytes:
    """The checked contents of `file`. `url` is its own address, or that of an archive holding it.

    Checksums are of the unpacked bytes, which stay the same when a mirror packs them anew.
    """
    root = os.environ.get("JAXDL_DATA")
    path = _find(Path(root), dataset, file) if root else _download(dataset, file, url)
    content = path.read_bytes()
    try:
        content = gzip.decompress(content) if file.endswith(".gz") else content
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged ({error}). Delete it and fetch it again.") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"{path} differs from the published file. Delete it and fetch it again.")
    return content


def _find(root: Path, dataset: str, file: str) -> Path:
    for path in (root / dataset / file, root / file):
        if path.is_file():
            return path
    raise FileNotFoundError(
        f"JAXDL_DATA is {root}, which has no {dataset}/{file}. Put it there, or unset JAXDL_DATA "
        "to download it."
    )


def _download(dataset: str, file: str, url: str) -> Path:
    folder = Path(pooch.os_cache("jaxdl"), dataset)
    options = {"known_hash": None, "path": folder, "progressbar": True}
    if url.endswith(file):
        return Path(pooch.retrieve(url, fname=file, **options))
    unpack = pooch.Unzip() if url.endswith(".zip") else pooch.Untar()
    members = pooch.retrieve(url, fname="archive", processor=unpack, **options)
    return next(Path(member) for member in members if Path(member).name == file)
