"""The text that was read on a page, in plain values. It imports nothing heavy."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass

type Place = tuple[float, float]  # as in image/transform.py
type Line = tuple[Word, ...]
type Block = tuple[Line, ...]  # a column, or lines that are read one after another
UNSPACED = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")  # Chinese and Japanese
WORD = re.compile(rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})\S)+")


@dataclass(frozen=True)
class Word:
    """Each Chinese or Japanese character is a word of its own."""

    text: str
    confidence: float  # from 0 to 1
    corners: tuple[Place, ...]  # clockwise, from the top left as the word is read


@dataclass(frozen=True)
class PageText:
    blocks: tuple[Block, ...] = ()  # in reading order
    confidence: float | None = None  # over all that looks like text, read or not; None if nothing does

    @property
    def words(self) -> Iterator[Word]:
        return (word for block in self.blocks for line in block for word in line)

    @property
    def count(self) -> int:
        return sum(len(line) for block in self.blocks for line in block)

    def select(self, change: Callable[[Word], Word | None]) -> PageText:
        """With each word changed, or left out for None."""
        blocks = ((tuple(filter(None, map(change, line))) for line in block) for block in self.blocks)
        return PageText(tuple(filter(None, (tuple(filter(None, block)) for block in blocks))), self.confidence)

    def __str__(self) -> str:
        return "\n".join("".join(f"{join_words(line)}\n" for line in block) for block in self.blocks)

    def to_json(self) -> str:
        return json.dumps(astuple(self))

    @staticmethod
    def from_json(data: str) -> PageText:
        blocks, confidence = json.loads(data)

        def parse_line(words: list[tuple[str, float, list[Place]]]) -> Line:
            return tuple(Word(text, share, tuple((x, y) for x, y in corners)) for text, share, corners in words)

        return PageText(tuple(tuple(map(parse_line, block)) for block in blocks), confidence)


def space_between(word: Word, following: Word) -> str:
    return "" if UNSPACED.match(word.text[-1]) or UNSPACED.match(following.text) else " "


def join_words(line: Line) -> str:
    return line[0].text + "".join(space_between(*pair) + pair[1].text for pair in zip(line, line[1:], strict=False))
