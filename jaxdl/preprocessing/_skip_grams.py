"""Training examples for skip-gram with negative sampling (Mikolov et al., 2013)."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from jaxdl.preprocessing._vocabulary import RESERVED


@dataclasses.dataclass
class SkipGrams:
    """Batches for `models.Word2Vec`, drawn afresh in each epoch from a `TextEncoder`'s ids.

    A row of x is a word, a word near it, and `negatives` words drawn in proportion to
    count^0.75. Its labels are 1 for the near word and 0 for the others.

    Attributes:
        window: The greatest distance; nearer words are paired more often.
        subsample: A word with a greater share f of the text is kept with probability
            sqrt(subsample / f).

    >>> x, y = next(iter(SkipGrams(np.array([[3, 4, 0]]), negatives=2, subsample=1)))
    >>> sorted(x[:, :2].tolist()), y[0].tolist()
    ([[3, 4], [4, 3]], [1.0, 0.0, 0.0])
    """

    ids: np.ndarray
    window: int = 5
    negatives: int = 5
    subsample: float = 1e-3
    batch_size: int = 1024
    seed: int = 0
    _epoch: int = dataclasses.field(default=0, init=False, repr=False)

    def __post_init__(self) -> None:
        self.ids = np.asarray(self.ids)
        if self.ids.ndim != 2 or not ((self.ids >= RESERVED).sum(1) > 1).any():
            raise ValueError("SkipGrams needs (texts, length) ids with two known words in a text.")

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng = np.random.default_rng([self.seed, self._epoch])
        self._epoch += 1
        texts, _ = np.nonzero(self.ids >= RESERVED)
        words = self.ids[self.ids >= RESERVED]
        counts = np.bincount(words)
        kept = rng.random(words.size) ** 2 < self.subsample * words.size / counts[words]
        pairs = rng.permutation(self._pairs(words[kept], texts[kept], rng))
        cumulative = np.cumsum(counts**0.75)
        labels = np.eye(1, 1 + self.negatives, dtype=np.float32)
        # Whole batches only, since the number of pairs, and so of rows left over, changes.
        for start in range(0, max(1, len(pairs) - self.batch_size + 1), self.batch_size):
            batch = pairs[start : start + self.batch_size]
            draws = rng.random((len(batch), self.negatives)) * cumulative[-1]
            x = np.hstack([batch, np.searchsorted(cumulative, draws, "right")])
            yield x.astype(np.int32), labels.repeat(len(batch), 0)

    def _pairs(self, words: np.ndarray, texts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        reach, pairs = rng.integers(1, self.window + 1, words.size), []
        for distance in range(1, self.window + 1):
            left = np.flatnonzero(texts[distance:] == texts[:-distance])
            for centre, near in [(left, left + distance), (left + distance, left)]:
                pairs.append(np.stack([words[centre], words[near]], 1)[reach[centre] >= distance])
        return np.concatenate(pairs)
