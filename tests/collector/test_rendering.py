import json
import re
from html import unescape

import pytest
from markdown_it import MarkdownIt

from runyard_collector.reduction import build_report
from runyard_collector.rendering import render
from runyard_collector.report import Provenance
from tests.collector.results import recorded_rows, row, runs

FORMATS = ["json", "md", "html"]
MARKUP = '<img src=x> a|b `c` **d** _e_ ~~f~~ [g](h) ![i](j) &amp; \\ "k" </title> #'


def as_html(report, format):
    text = render(report, format)
    return (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text) if format == "md" else text
    )


def labelled(label):
    rows = [
        row(task=label, arm=arm, model=label, bucket=label, flags=[label], reward=1, task_digest=label)
        for arm in (label, "!first")
    ]
    return build_report(rows, name=label, provenance=Provenance(sweep_id=label))


def test_json_has_the_contracts_fields():
    report = json.loads(render(build_report(recorded_rows()), "json"))
    assert report["format"] == 1
    assert report["comparisons"][0]["a"] == {"arm": "openhands", "model": "basic"}
    for part, fields in {
        "arms": "arm model runs unscored pass_rate ci_low ci_high false_successes",
        "comparisons": "a b difference ci_low ci_high p_value",
        "scoreboard": "task model arm score disqualified",
        "buckets": "bucket winner scores",
    }.items():
        assert set(fields.split()) <= report[part][0].keys()


@pytest.mark.parametrize("format", FORMATS)
def test_a_scripted_model_is_declared_before_any_rate(format):
    text = render(build_report(runs("P F", flags=["scripted"])), format)
    assert text.index("The model was scripted") < text.index("0.5" if format == "json" else "50.0%")
    assert "was scripted" not in render(build_report(runs("P F")), format)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("rows", [[], runs("U") + runs("U", arm="b", model=None, bucket="easy")])
def test_a_sweep_with_nothing_scored_renders(format, rows):
    text = render(build_report(rows, total=9), format)
    assert f"partial: {len(rows)} of 9 runs" in text
    assert "None" not in text


def test_markdown_gives_the_figures():
    text = render(build_report(runs("P " * 8) + runs("F " * 7 + "P", arm="b")), "md")
    assert "| a / m | **100.0%** | 68 to 100% | 8 | 8/8 | n/a | 0 | n/a |" in text
    assert "| a / m | b / m | **+87.5** | +22 to +100 | 8 | 0.016 | 0.016 | a / m is better |" in text


@pytest.mark.parametrize("format", ["md", "html"])
def test_labels_stay_text(format):
    plain, marked = (as_html(labelled(label), format) for label in ("plain", MARKUP))
    assert re.findall("<[^>]*>", marked) == re.findall("<[^>]*>", plain)
    assert unescape(marked).count(MARKUP) == plain.count("plain")


def test_a_line_break_in_a_label_starts_no_markdown_line():
    assert render(labelled("a\n\n# b"), "md").count("\n") == render(labelled("a"), "md").count("\n")


def test_html_loads_nothing():
    html = render(build_report(recorded_rows()), "html")
    assert "<style>" in html
    assert not re.search(r"src=|href=|url\(|@import|<script", html)
