"""The docs hold what the benchmarks wrote, and the benchmarks still fit the product."""

import pkgutil

import pytest

from benchmarks import headline, page
from benchmarks.bench import Bench
from benchmarks.catalog import BENCHMARKS, Benchmark
from benchmarks.process import Cost, NotMeasured
from benchmarks.report import Check, Report, table
from benchmarks.survey.cases import Cases
from budwood.cli.main import main

BLOCKS = page.blocks(page.PAGE)
CHECKS = [Check("speed", 3.0, "at least", 2), Check("error", 0.00012, "at most", 0)]


def test_each_benchmark_has_its_figures_on_the_page():
    assert BLOCKS.keys() == {*BENCHMARKS, "unmet"}
    assert [name for name in BENCHMARKS if not BLOCKS[name].startswith(f"`{name}`, seed")] == []


def test_the_summaries_agree_with_the_page():
    assert page.blocks(headline.README)["headline"] == headline.headline(BLOCKS)
    assert BLOCKS["unmet"] == headline.unmet(BLOCKS)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_can_be_imported(name):
    assert callable(pkgutil.resolve_name(f"benchmarks.{BENCHMARKS[name].function}"))


def test_a_missing_module_is_not_measured():
    with pytest.raises(NotMeasured, match="absent"):
        Benchmark("absent:run").run(None)


def test_the_survey_names_real_commands(capsys):
    for command in {case.command for case in Cases(None, None).all()}:
        assert main([*command.split(), "--help"]) == 0
        assert f"budwood {command}" in capsys.readouterr().out


def test_writing_replaces_one_block_and_keeps_the_prose(tmp_path):
    path = tmp_path / "page.md"
    around = "Intro\n<!-- a -->\n{}<!-- /a -->\nMethod\n<!-- a-b -->\nkept\n<!-- /a-b -->\n"
    path.write_text(around.format("old\n"))
    new = table(("Set", "CPU s"), [("back\\1slash", 1234.5)])
    page.replace(path, "a", new)
    assert path.read_text() == around.format(new)
    assert page.cell(page.blocks(path)["a"], "back\\1slash", "CPU s") == "1,234"
    with pytest.raises(LookupError, match="<!-- c -->"):
        page.replace(path, "c", new)


def test_a_rule_hides_met_checks_but_never_an_unmet_one():
    block = Report(CHECKS, [], "fast and right", ["detail"]).for_page("`x`")
    assert "**unmet**: error: 0.00012, against at most 0" in block
    assert "speed" not in block and "detail" not in block
    assert "| speed | 3.00 | at least 2 | met |" in Report(CHECKS, []).for_page("`x`")


def test_reusing_peers_still_runs_budwood(tmp_path):
    def seconds(now, **reuse):
        bench = Bench(tmp_path, tmp_path, 1, **reuse)
        runs = (bench.once(str(peer), lambda _: Cost(now, 0, 0), peer=peer) for peer in (1, 0))
        return [run.cost.cpu for run in runs]

    assert seconds(1, reuse_peers=False) == [1, 1]
    assert seconds(2, reuse_peers=True) == [1, 2]
    assert seconds(3, reuse_peers=True, reuse_own=True) == [1, 2]
