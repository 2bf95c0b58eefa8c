"""Reading a data set's files: from the folder named by JAXDL_DATA, or downloaded and cached."""

import gzip
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import pooch


def read(dataset: str, file: str, sha256: str, url: str) -> bytes:
    """The checked contents of `file`. `url` is its own address, or that of an archive holding it.

    Checksums are of the unpacked bytes, which stay the same when a mirror packs them anew.
    """
    return read_all(dataset, [file], sha256, url)[0]


def read_all(dataset: str, files: Sequence[str], sha256: str, url: str) -> list[bytes]:
    """`read` for several files of one archive, with one checksum of them all in order."""
    root = os.environ.get("JAXDL_DATA")
    paths = (
        [_find(Path(root), dataset, f) for f in files] if root else _download(dataset, files, url)
    )
    contents = list(map(_unpacked, paths))
    if hashlib.sha256(b"".join(contents)).hexdigest() != sha256:
        where = os.path.commonpath(paths)
        raise ValueError(f"{where} differs from the published file. Delete it and fetch it again.")
    return contents


def _unpacked(path: Path) -> bytes:
    try:
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged ({error}). Delete it and fetch it again.") from None


def _find(root: Path, dataset: str, file: str) -> Path:
    for path in (root / dataset / file, root / file):
        if path.is_file():
            return path
    raise FileNotFoundError(
        f"JAXDL_DATA is {root}, which has no {dataset}/{file}. Put it there, or unset JAXDL_DATA "
        "to download it."
    )


def _download(dataset: str, files: Sequence[str], url: str) -> list[Path]:
    folder = Path(pooch.os_cache("jaxdl"), dataset)
    options = {"known_hash": None, "path": folder, "progressbar": True}
    if url.endswith(files[0]):
        return [Path(pooch.retrieve(url, fname=files[0], **options))]
    unpack = pooch.Unzip() if url.endswith(".zip") else pooch.Untar()
    members = pooch.retrieve(url, fname="archive", processor=unpack, **options)
    # An archive's "Dataset 1" is our "dataset1".
    plain = {Path(member).as_posix().lower().replace(" ", ""): member for member in members}
    return [Path(next(plain[name] for name in plain if name.endswith(f"/{f}"))) for f in files]
