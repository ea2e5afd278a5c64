"""The manual's pages as data: blocks of code, commands, links and anchors."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block that calls any other program needs an install, a download or a cluster.
HERE = {"budwood", "cat", "cp", "cut", "grep", "gzip", "head", "ls", "mkdir", "sort"}
OPERATORS = set("|&;<>()")


@dataclass
class Block:
    language: str
    text: str
    line: int
    marked: bool  # It stands under <!-- not run: WHY -->.

    @property
    def lines(self):
        joined = self.text.replace("\\\n", " ").splitlines()
        return [line for line in joined if split(line)]

    @property
    def commands(self):
        return [words for line in self.lines for words in commands_of(line)]

    @property
    def runs(self):
        if self.marked or self.language != "sh":
            return not self.marked and self.language == "python"
        return all(words[0] in HERE and words[1:2] != ["serve"] for words in self.commands)


def split(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def commands_of(line):
    """Cut a line at its operators, and drop redirections."""
    commands, words = [[]], iter(split(line))
    for word in words:
        if word in (">", ">>", "<"):
            next(words)
        elif set(word) <= OPERATORS:
            commands.append([])
        else:
            commands[-1].append(word)
    return [words for words in commands if words]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def inline(page, *kinds):
    return [each for token in tokens(page) for each in token.children or () if each.type in kinds]


def blocks(page):
    found = tokens(page)
    return [
        Block(token.info, token.content, token.map[0] + 1, "<!-- not run: " in before.content)
        for before, token in pairwise(found)
        if token.type == "fence"
    ]


def links(page):
    return [
        each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")
    ]


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    headings = (found[at + 1] for at, token in enumerate(found) if token.type == "heading_open")
    texts = ("".join(each.content for each in heading.children) for heading in headings)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}
