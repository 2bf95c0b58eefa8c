"""From text in any script to padded token ids."""

import unicodedata
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdl.preprocessing import _vocabulary
from jaxdl.preprocessing._categories import Categories, distinct
from jaxdl.preprocessing._columns import column_names, python_values
from jaxdl.preprocessing._saving import Preprocessor
from jaxdl.preprocessing._sequences import pad_flat, padded_width
from jaxdl.preprocessing._vocabulary import RESERVED, Vocabulary

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_ALONE = rf"([{_UNSPACED}\p{{So}}\p{{Sc}}]\p{{M}}*)"
_SEPARATORS = r"[^\p{L}\p{N}\p{M}\p{So}\p{Sc}]+"
_RESERVED_TOKENS = ["<padding>", "<unknown>", "<missing>"]


class TextEncoder(Preprocessor):
    """Turns texts into a (texts, length) array of ids, padded with 0.

    A token is a case-folded run of letters and digits. Each emoji or currency sign is a token,
    and so is each character of a script without spaces, such as Chinese, Japanese or Thai.

    Args:
        min_count: Rarer tokens get the unknown id.
        max_tokens: Only this many of the most frequent tokens get an id of their own.
        max_length: Cuts or pads every text to this many tokens. By default none is cut.

    >>> encoder = TextEncoder().fit(["To be, or not to be"])
    >>> encoder.decode(encoder.transform(["NOT to see"])[0])
    ['not', 'to', '<unknown>']
    """

    def __init__(
        self, *, min_count: int = 1, max_tokens: int | None = None, max_length: int | None = None
    ) -> None:
        if min(each for each in (min_count, max_tokens, max_length) if each is not None) < 1:
            raise ValueError("TextEncoder: min_count, max_tokens and max_length must be positive.")
        self.min_count, self.max_tokens, self.max_length = min_count, max_tokens, max_length
        self._vocabulary: Vocabulary | None = None
        self._longest = 0

    def fit(self, texts: Iterable[Any], y: Any = None) -> Self:
        return self._count(texts, None, 0)

    def partial_fit(self, texts: Iterable[Any], y: Any = None) -> Self:
        """Counts more texts. Ids follow the counts, so finish this before training."""
        return self._count(texts, self._vocabulary, self._longest)

    def fit_transform(self, texts: Iterable[Any], y: Any = None) -> np.ndarray:
        texts = _texts(texts)
        return self.fit(texts).transform(texts)

    def transform(self, x: Iterable[Any]) -> np.ndarray:
        tokens, lengths = _tokenize(x)
        width = padded_width(lengths, self._longest, self.max_length)
        return pad_flat(self._fitted.ids(tokens), lengths, width)

    def decode(self, ids: Any) -> list[str]:
        """The tokens of one row of ids, without its padding."""
        vocabulary = self.vocabulary_
        return [vocabulary[i] for i in np.asarray(ids).tolist() if i]

    @property
    def vocabulary_(self) -> list[str]:
        """The token of each id."""
        return _RESERVED_TOKENS + self._fitted.kept["key"].to_pylist()

    @property
    def counts_(self) -> np.ndarray:
        """How often the token of each id was seen; zero for the reserved ids."""
        return np.r_[[0] * RESERVED, self._fitted.kept["count"].to_numpy()]

    @property
    def size_(self) -> int:
        """The number of ids, and so of rows for an embedding table."""
        return self._fitted.size

    @property
    def _fitted(self) -> Vocabulary:
        if self._vocabulary is None:
            raise self._not_fitted()
        return self._vocabulary

    def _count(self, texts: Iterable[Any], earlier: Vocabulary | None, longest: int) -> Self:
        tokens, lengths = _tokenize(texts)
        if not lengths.size:
            raise ValueError("TextEncoder: there are no texts to fit.")
        self._vocabulary = (earlier or Vocabulary(self.min_count, self.max_tokens)).counting(tokens)
        self._longest = max(longest, int(lengths.max()))
        return self

    def _varies_in_length(self, path: tuple[Any, ...]) -> bool:
        return self.max_length is None

    def _state(self) -> dict[str, Any]:
        lengths = {"max_length": self.max_length, "longest": self._longest}
        return lengths | {"vocabulary": self._fitted.state()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        words = _vocabulary.from_state(state["vocabulary"])
        encoder = cls(
            min_count=words.min_count, max_tokens=words.max_size, max_length=state["max_length"]
        )
        encoder._vocabulary, encoder._longest = words, state["longest"]
        return encoder


def _texts(texts: Iterable[Any]) -> list[str | None]:
    if isinstance(texts, str | bytes) or column_names(texts) or getattr(texts, "ndim", 1) > 1:
        raise ValueError("TextEncoder needs one column of texts. For a single text, pass [text].")
    values = python_values(texts.to_pylist() if hasattr(texts, "to_pylist") else texts)
    if any(isinstance(value, list | tuple | np.ndarray) for value in values):
        raise ValueError("TextEncoder needs whole texts, not lists of tokens.")
    for row, value in enumerate(values):
        try:
            raw = value if isinstance(value, bytes) else str(value).encode()
            values[row] = None if value is None else raw.decode()
        except UnicodeError as error:
            raise ValueError(f"TextEncoder: text {row} is not valid UTF-8: {error}") from None
    return values


def _tokenize(texts: Iterable[Any]) -> tuple[Categories, np.ndarray]:
    """The tokens of all texts in turn, and how many each has. A missing text has one: missing."""
    plain = [text and unicodedata.normalize("NFKC", text).casefold() for text in _texts(texts)]
    spaced = pc.replace_substring_regex(pa.array(plain, pa.large_string()), _ALONE, r" \1 ")
    spaced = pc.utf8_trim(pc.replace_substring_regex(spaced, _SEPARATORS, " "), " ")
    # Splitting a missing text, filled in as "", gives the one blank token that means missing.
    lists = pc.split_pattern(spaced.fill_null(""), " ")
    has_tokens = pc.not_equal(spaced, "").fill_null(True)
    lengths = pc.list_value_length(lists).to_numpy() * has_tokens.to_numpy(zero_copy_only=False)
    tokens = lists.filter(has_tokens).flatten()
    return distinct(tokens, lambda words: pc.if_else(pc.equal(words, ""), None, words)), lengths
