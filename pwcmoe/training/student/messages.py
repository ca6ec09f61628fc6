"""Messages that no one wrote. On its own rows a teacher shows only that it has learned them."""

from collections.abc import Sequence

from torch.nn import functional as F

from pwcmoe.mask.codebook import Codebook
from pwcmoe.mask.languages import Language
from pwcmoe.training.small.variants import Synonyms, Variants
from pwcmoe.training.student.teacher import Teacher

_PER_ROW, _LEAST, _MOST = 2, 40, 30_000
"""The least is for each of `min_steps`."""


def made_up_count(rows: int, min_steps: int) -> int:
    return min(max(_PER_ROW * rows, _LEAST * min_steps), _MOST)


def made_up_messages(
    rows: Sequence[tuple[list[int], int]],
    count: int,
    teacher: Teacher,
    codebook: Codebook,
    language: Language,
) -> list[list[int]]:
    """Rows with words changed for like ones, with words left out, or joined to another."""
    words, meanings = list(codebook.words), teacher.word_states(len(teacher.layers))
    synonyms = Synonyms(words, F.normalize(meanings - meanings.mean(0)))
    worded = [([words[index] for index in message], label) for message, label in rows]
    made = Variants(language, 0).near(worded, count, synonyms)
    return [list(filter(None, map(codebook.index, each))) for each in made]
