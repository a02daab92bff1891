"""Other people's text stays text, as GitHub's own parser renders it."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forgeonce.review.render.markdown import clean, code, cut, fenced, link, prose, without_commands

PIECES = [
    *"`*_~[]()<>!#@$%&|\\/:-+=.'\" \n\r\t",
    *("``", "```", "word", "1", "1.", "/merge", "@all", "#12", "&amp;", "&#64;", "<b>", "<!--", "-->", "é"),
    *("http://a.example", "www.a.example", "a@b.example", ":tada:", "- [ ] ", "deadbeef1", "GH-12"),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.outside_code, self._depth = set(), "", "", 0
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._depth += tag == "code"

    def handle_endtag(self, tag):
        self._depth -= tag == "code"

    def handle_comment(self, data):
        self.tags.add("!--")

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._depth else data


@settings(max_examples=1500)
@given(TEXT)
@example("`a``b` @x`y`")
def test_prose_shows_the_text_and_does_nothing(text):
    markdown = prose(text)
    page = Rendered(markdown)
    assert page.tags <= {"p", "code"}
    assert re.sub(r"[\s`]", "", page.text) == re.sub(r"[\s`]", "", text)
    assert not re.search(r"@|#\w|![0-9]|:\w+:|://", page.outside_code)
    assert "\n" not in markdown
    assert not markdown.startswith("/")


def test_ordinary_messages_stay_readable():
    assert prose("`os` imported but unused; use snake_case") == "`os` imported but unused; use snake_case"
    assert prose("Ask @alice, see #12.") == "Ask `@alice`, see `#12`."


@given(TEXT.filter(str.strip))
def test_code_is_one_span(text):
    page = Rendered(code(text))
    assert (page.tags, page.text.split()) == ({"p", "code"}, text.split())


@settings(max_examples=300)
@given(TEXT)
def test_a_fence_holds_its_lines_exactly(text):
    lines = clean(text).split("\n")
    markdown = fenced(lines, "text")
    page = Rendered(markdown)
    assert (page.tags, page.text) == ({"pre", "code"}, "\n".join(lines) + "\n\n")
    assert not re.search(r"^/merge(\s|$)", markdown, re.M)


@settings(max_examples=300)
@given(TEXT)
def test_no_line_of_a_note_is_a_command(text):
    safe = without_commands(text)
    assert not re.search(r"^/merge(\s|$)", safe.replace("\r", ""), re.M)
    assert without_commands(safe) == safe


def test_a_note_renders_as_it_would_have():
    note = "# Plan\n\n/merge now\n\n| a |\n|---|\n| 1 |\n\n```\n/usr/bin/env\n```\n"
    assert Rendered(without_commands(note)).text == Rendered(note).text


@pytest.mark.parametrize("url", ["javascript:alert(1)", "https://forge.example/a/b/issues/12", "//a.example"])
def test_some_links_are_left_out(url):
    assert link("rule", url) == "rule"


def test_a_link_cannot_end_early():
    assert Rendered(link("rule", "https://a.example/x) @all <b>")).text.strip() == "rule"


@given(st.text(), st.integers(3, 30))
def test_cut_counts_bytes(text, size):
    assert len(cut(text, size).encode()) <= size
    assert text.startswith(cut(text, size).removesuffix("…"))
