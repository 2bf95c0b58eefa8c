"""Finding a data set's files: in the folder named by JAXDL_DATA, or else downloaded and cached."""

import hashlib
import os
from pathlib import Path

import pooch


def local_folder(name: str) -> Path | None:
    """The user's own copy. When JAXDL_DATA is set, nothing is downloaded."""
    root = os.environ.get("JAXDL_DATA")
    if not root:
        return None
    if not Path(root, name).is_dir():
        raise FileNotFoundError(
            f"JAXDL_DATA is {root}, which has no folder {name!r}. Put the files there, or unset "
            "JAXDL_DATA to download them."
        )
    return Path(root, name)


def download(url: str, name: str, sha256: str | None = None) -> Path:
    """The cached copy of `url`. It appears only once it is complete."""
    cache = pooch.os_cache("jaxdl")
    if (cache / name).exists():
        return cache / name
    folder, file = (cache / name).parent, Path(name).name
    return Path(pooch.retrieve(url, sha256, fname=file, path=folder, progressbar=True))


def verified(content: bytes, sha256: str, source: object) -> bytes:
    """Checksums are of the unpacked bytes, which stay the same when a mirror repacks them."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError(f"{source} does not have the expected checksum. Delete it and try again.")
    return content
