"""The manual's commands parse, its links lead somewhere, and its references match the code."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from manual import references
from rwojax.cli.app import app
from rwojax.rl.rollout import Window

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)


def parse(line, whole=True):
    """Prose may name a command without its arguments, so only a `whole` line must have them."""
    words = shlex.split(line, comments=True)
    name, *arguments = words[words.index("rwo") + 1 :]
    command = typer.main.get_command(app).commands[name]
    if whole:
        command.make_context(name, arguments)
    else:
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in arguments if word.startswith("--")} <= known, line


@each_page
def test_every_rwo_line_parses(page):
    shell = [code for language, code in FENCED.findall(PAGES[page]) if language in ("sh", "text")]
    for line in "".join(shell).replace("\\\n", "").splitlines():
        if re.search(r"(^| )rwo ", line):
            parse(line)
    for line in re.findall(r"`(rwo [a-z][^`]*)`", PAGES[page]):
        parse(line, whole=False)


@pytest.mark.parametrize("line", ["rwo trian car", "rwo train car --step 5", "rwo export"])
def test_a_wrong_line_does_not_parse(line):
    with pytest.raises(Exception, match=r"trian|--step|(?i:policy)"):
        parse(line)


@each_page
def test_every_link_leads_to_a_file_and_its_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", PAGES[page])):
        name, _, anchor = link.partition("#")
        path = (page.parent / name).resolve() if name else page
        assert path.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, link


@pytest.mark.parametrize("page", references.PAGES, ids=lambda page: page.name)
def test_a_generated_reference_is_what_the_code_gives(page):
    assert PAGES[page] == references.PAGES[page](), "Run `python -m manual.references`."


def test_a_setting_with_no_meaning_stops_the_reference():
    with pytest.raises(LookupError, match="needs a docstring"):
        references.meaning(Window, "envs")
