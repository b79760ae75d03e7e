"""Text: turn each document into a sparse row, then train the usual dense network on the rows."""

import math
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from .classifier import Lesson
from .data.checks import Data, Rows, SparseRows, as_training_set
from .network import FFNetwork
from .settings import Recipe

_ALONE = "\u3040-\u30ff\u4e00-\u9fff\U0001f300-\U0001faff"  # Chinese, Japanese and emoji
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0eff"  # accents; Indic, Thai and Lao vowels
_WORD = rf"(?:[^\W{_ALONE}]|[{_MARKS}])+"
TOKEN = rf"{_WORD}(?:'{_WORD})?|[!?/*{_ALONE}]"  # keeps "didn't", "great!" and "3/10"


@dataclass(frozen=True, kw_only=True)
class TextRecipe(Recipe):
    """For a list of strings. It has all of `Recipe`, and these.

    Args:
        terms: How many words and phrases to keep: those in the most training documents.
        phrase_length: The most words in a phrase.
        min_updates: With few documents, epochs are added until there are this many updates.
    """

    terms: int = 50_000
    phrase_length: int = 3
    min_updates: int = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_counts("terms", "phrase_length", "min_updates")


TEXT = TextRecipe(widths=(64,), epochs=2, batch_size=128, negatives="random", learning_rate=2e-4)


def as_texts(texts: Any) -> list[str]:
    """Return one string for each document, or say why not."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1 or not isinstance(texts, Iterable):
        raise ValueError("a text recipe takes a list of strings, one for each document")
    texts = list(texts)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"every document must be a string, but row {row} is {text!r:.40}")
    if not texts:
        raise ValueError("x has no rows")
    return texts


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")  # curly apostrophes


def _counter(phrase_length: int, **options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    return CountVectorizer(
        preprocessor=_tidy,
        token_pattern=TOKEN,
        ngram_range=(1, phrase_length),
        binary=True,
        dtype=np.float32,
        **options,
    )


class Vocabulary(NamedTuple):
    """The terms that become columns, and each one's weight."""

    terms: list[str]
    weights: list[float]
    phrase_length: int

    @classmethod
    def learn(cls, texts: Any, labels: Data, recipe: TextRecipe) -> tuple["Vocabulary", Any]:
        """Return the vocabulary of a training set, and that set's rows."""
        counter = _counter(recipe.phrase_length, max_features=recipe.terms)
        present = counter.fit_transform(as_texts(texts))
        y = as_training_set(present, labels)[1].cpu().numpy()
        counts = 1 + np.vstack([(y == label) @ present for label in np.unique(y)])
        shares = counts / counts.sum(1, keepdims=True)
        # A term matters as much as the classes differ in using it (Wang and Manning, 2012).
        weights = np.log(shares.max(0) / shares.min(0))
        vocabulary = cls(
            counter.get_feature_names_out().tolist(), weights.tolist(), recipe.phrase_length
        )
        return vocabulary, vocabulary._weigh(present)

    def rows(self, texts: Any) -> Any:
        """Return a SciPy sparse matrix, with a row of length 1 for each document."""
        counter = _counter(self.phrase_length, vocabulary=self.terms)
        return self._weigh(counter.transform(as_texts(texts)))

    def _weigh(self, present: Any) -> Any:
        from sklearn.preprocessing import normalize

        return normalize(present.multiply(np.array(self.weights, np.float32)).tocsr())


class TextNetwork(FFNetwork):
    """An `FFNetwork` that takes strings, and keeps its `vocabulary` with its weights."""

    vocabulary: Vocabulary

    @classmethod
    def for_data(cls, x: Data, y: Data, recipe: Recipe) -> tuple[Self, Data | Rows]:
        assert isinstance(recipe, TextRecipe)
        vocabulary, matrix = Vocabulary.learn(x, y, recipe)
        network, _ = super().for_data(matrix, y, recipe)
        network.vocabulary = vocabulary
        return network, SparseRows(matrix)

    def lessons(self, x: Rows, y: Tensor, recipe: Recipe) -> Iterator[Lesson]:
        assert isinstance(recipe, TextRecipe)
        batches = math.ceil(len(x) / (recipe.batch_size or len(x)))
        epochs = max(recipe.epochs or 1, math.ceil(recipe.min_updates / batches))
        return super().lessons(x, y, recipe.but(epochs=epochs))

    def check(self, x: Data | Rows) -> Rows:
        return x if isinstance(x, SparseRows) else SparseRows(self.vocabulary.rows(x))

    def get_extra_state(self) -> tuple:
        return tuple(self.vocabulary)

    def set_extra_state(self, state: tuple) -> None:
        self.vocabulary = Vocabulary(*state)
