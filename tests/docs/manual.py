"""The manual's pages, as Markdown parses them."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page, language):
    return [token.content for token in _tokens(page) if token.type == "fence" and token.info == language]


def commands(page):
    """Each line of the page's `sh` blocks, in order."""
    return [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines() if line.strip()]


def quoted(page):
    """What stands in backticks."""
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    return [target for token in _inline(page) if (target := token.attrGet("href") or token.attrGet("src"))]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
