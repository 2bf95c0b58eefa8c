"""Banking77, by Inigo Casanueva and others at PolyAI (CC BY 4.0)."""

import csv
import io

import numpy as np

from jaxdl.datasets._download import read

_URL = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
    "57ec275d8078af65b7731c2a98be812d844a6d6b/banking_data/"
)
_CHECKSUMS = {
    "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}

type Split = tuple[list[str], np.ndarray]


def banking77() -> tuple[Split, Split, list[str]]:
    """(texts, labels) for 10,003 training and 3,080 test queries, and the 77 intents' names.

    The rows are grouped by label.
    """
    train, test = map(_read, _CHECKSUMS)
    names = sorted({intent for _, intent in train})

    def split(rows: list[list[str]]) -> Split:
        return [text for text, _ in rows], np.array([names.index(intent) for _, intent in rows])

    return split(train), split(test), names


def _read(file: str) -> list[list[str]]:
    text = read("banking77", file, _CHECKSUMS[file], _URL + file).decode()
    return list(csv.reader(io.StringIO(text, newline="")))[1:]
