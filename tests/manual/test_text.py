"""The manual's links, commands and options agree with its pages and with the code."""

import ast
import re
import runpy
from functools import cache
from pathlib import PurePosixPath

import pytest
from manual.pages import PAGES, ROOT, anchors, blocks, inline, links

from budwood.cli.main import _app

OPTION = re.compile(r"(?<![\w-])--[a-zA-Z][\w-]+")
# These pages also speak of other programs' options.
ABOUT_OTHERS = ("migrating", "benchmarks", "install")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@cache
def options():
    """For each command, the spellings of each of its options."""

    def walk(app, path):
        if app.default_command:
            arguments = app.assemble_argument_collection()
            named = [set(OPTION.findall(" ".join(a.names))) for a in arguments if a.show]
            is_keyword = (a.index is None for a in arguments if a.show)
            yield path, [names for names, keep in zip(named, is_keyword, strict=True) if keep]
        for name in (name for name in app if name[0] != "-"):
            yield from walk(app[name], f"{path} {name}")

    return dict(walk(_app(), "budwood"))


def known(commands):
    own = (names for command in commands for names in options()[command])
    return {"--help", "--version", "--debug"}.union(*own)


@each_page
def test_links_resolve(page):
    broken = []
    for link in (link for link in links(page) if "://" not in link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


@each_page
def test_blocks_are_well_formed(page):
    """What cannot run here is at least parsed."""
    for block in blocks(page):
        assert block.language, f"the block on line {block.line} needs a language, such as text"
        if block.language == "python":
            ast.parse(block.text)
        for words in block.commands if block.language == "sh" else ():
            for at in range(len(words) - 1):
                is_command = words[at + 1] in _app() and words[at + 1][0] != "-"
                if PurePosixPath(words[at]).name == "budwood" and is_command:
                    _app().parse_args(words[at + 1 :], exit_on_error=False)


@each_page
def test_options_exist(page):
    spans = [span.content for span in inline(page, "code_inline")]
    scripts = [b.text.replace("\\\n", " ") for b in blocks(page) if b.language != "python"]
    unknown = []
    for text in [*spans, *(line for script in scripts for line in script.splitlines())]:
        command = next((each for each in options() if f"{text} ".startswith(f"{each} ")), None)
        if command:
            unknown += set(OPTION.findall(re.split("[|&#]", text)[0])) - known([command])
        elif text.startswith("--") and page.stem not in ABOUT_OTHERS:
            unknown += set(OPTION.findall(text)) - known(options())
    assert not unknown


def test_every_command_and_option_is_named():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    named = set(OPTION.findall(text)) | ({"--output", "--reference"} if " -r " in text else set())
    missing = [command for command in options() if command not in text]
    for command, own in options().items():
        missing += [f"{command} {min(names)}" for names in own if names and not names & named]
    assert not missing, "\n".join(missing)


def test_the_python_reference_is_that_of_the_code():
    script = runpy.run_path(str(ROOT / "scripts" / "python_reference.py"))
    page = script["PAGE"].read_text("utf-8")
    assert script["reference"]() in page, "run python scripts/python_reference.py"
    for prefix, name, _ in script["public_names"]():
        assert re.search(rf"\b{prefix}{name}[(`]", page), name


def test_the_map_of_layers_is_that_of_the_code():
    packages = {path.parent.name for path in ROOT.glob("src/budwood/*/__init__.py")}
    page = ROOT / "docs" / "architecture.md"
    spans = [span.content for span in inline(page, "code_inline")]
    assert packages <= set(spans)
    paths = [span for span in spans if re.fullmatch(r"[\w/.]+\.py", span)]
    homes = (ROOT, ROOT / "src" / "budwood")
    assert not [path for path in paths if not any((home / path).exists() for home in homes)]
