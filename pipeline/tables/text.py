"""Free text in any script as hashed word counts. Nothing is learned from the texts."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

N_BUCKETS = 2**18

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""In these scripts spaces do not mark words or stems, so each character counts as a word."""

# A word's start stands in for its stem, so that "printer" and "printing" share a feature.
_STEM_LETTERS = 5


def split_words(texts: list[str]) -> Iterator[list[str]]:
    """Yield the words of each text, in lower case.

    >>> list(split_words(["No fever, 2 days", "不发烧"]))
    [['no', 'fever', '2', 'days'], ['不', '发', '烧']]
    """
    # Python's own \w would cut Hindi or Tamil words at each vowel sign.
    spaced = pc.replace_substring_regex(
        pa.array(texts, pa.large_string()), r"[^\pL\pM\pN\p{So}]+", " "
    )
    spaced = pc.replace_substring_regex(spaced, rf"({UNSPACED}|\p{{So}})", r" \1 ")
    return (text.casefold().split() for text in spaced.to_pylist())


def count_words(texts: list[str]) -> sparse.csr_matrix:
    """Return log(1 + count) of each text's words, stems and word pairs, in N_BUCKETS columns."""
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(N_BUCKETS, input_type="string", alternate_sign=False)
    counts = sparse.csr_matrix(hasher.transform(map(_terms, split_words(texts))))
    np.log1p(counts.data, out=counts.data)
    return counts


def _terms(words: list[str]) -> list[str]:
    stems = [word[:_STEM_LETTERS] for word in words if len(word) > _STEM_LETTERS]
    return [*words, *stems, *map(" ".join, pairwise(words))]


def shape_of(word: str) -> str:
    """Return a word with each run of digits as 0, so that "Case 17" and "Case 204" agree."""
    return re.sub(r"\d+", "0", word)
