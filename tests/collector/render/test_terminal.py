import io

from rich.console import Console

from runyard_collector.render.terminal.summary import summary
from runyard_collector.report.build import build_report
from runyard_collector.report.model import ReportContext
from tests.collector.results import recorded_rows, row, runs


def printed(report, details=False):
    out = io.StringIO()
    Console(file=out, width=80, force_terminal=False).print(summary(report, details=details))
    return out.getvalue()


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_a_run_ends_with_the_answer_one_ranked_table_and_the_next_step():
    lost = row("unscored", task="t8", error={"kind": "provider"})
    rows = [*runs("F " * 8, cost_usd=0.5), lost, *runs("P " * 8, arm="b", cost_usd=1), *runs("U", arm="c")]
    assert [line for line in words(printed(build_report(rows))) if line.strip("─")] == [
        "Sweep: 18 runs on 9 tasks, 2 unscored",
        "b wins. b / m passed 8 of 8 tasks and a / m 0 of 8, a gap unlikely to be chance.",
        "No run was scored for c / m.",
        "Pass 95% USD USD",
        "Arm / model Passed rate interval a run in all",
        "b / m 8/8 100.0% 68 to 100% 1.00 8.00",
        "a / m 0/8 0.0% 0 to 32% 0.5000 4.00",
        "c / m 0/0 n/a n/a n/a n/a",
        "Unscored, and not counted: 1 run of a / m (provider 1)",
        "Unscored, and not counted: 1 run of c / m (unknown 1)",
        "Next: Fix the cause of the unscored runs, and run them again.",
    ]


def test_the_details_add_tables_above_the_same_ending():
    report = build_report(recorded_rows(cost_usd=0.1, flags=["scripted"]), ReportContext(name="loop-ab"))
    short, long = printed(report), printed(report, details=True)
    assert words(short)[1].startswith("The model was scripted")
    assert (short.count("\n─"), long.count("\n─")) == (1, 4)
    assert long.endswith(short[short.index("Too few tasks to tell.") :])
    assert any(line.startswith("openhands / capable react / capable +40.0") for line in words(long))


def test_long_labels_fold_and_figures_stay_whole():
    text = printed(build_report(runs("P F", arm="a" * 150) + runs("F F", arm="b" * 150)), details=True)
    assert max(map(len, text.splitlines())) <= 80
    assert "50.0%" in text and "+50.0" in text and "…" not in text


def test_labels_are_neither_markup_nor_control_codes():
    label = "[/x][red]:smile:\x1b[2J"
    text = printed(
        build_report([row(arm=label, model=None, bucket=label, reward=1)], ReportContext(name=label)),
        details=True,
    )
    assert "\x1b" not in text
    assert text.count(r"[/x][red]:smile:\x1b[2J") >= 3


def test_a_long_list_of_comparisons_is_cut_but_keeps_the_decided_ones():
    rows = [r for arm in "abcdef" for r in runs("F " * 20, arm=arm)] + runs("P " * 20, arm="z")
    lines = words(printed(build_report(rows), details=True))
    assert sum("z / m -100.0" in line for line in lines) == 6
    assert "The full report has 11 more." in lines


def test_a_race_is_ranked_on_shared_tasks_although_a_paused_arm_has_the_higher_rate():
    best = {"arm": "a", "model": "m"}
    race = {"goal": "best", "margin": 0.02, "tasks": 9, "best": best, "leader": best}
    early = {"alpha": 0.05, "comparisons": 1, "decided": [], "stopped": [], "saved": 9} | race
    rows = runs("P P P P F F") + runs("P P P F", arm="b", model="n")
    text = printed(build_report(rows, ReportContext(early_stop=early)))
    assert [line for line in words(text) if line.endswith("n/a")] == [
        "a / m 4/6 66.7% 30 to 90% leader n/a n/a",
        "b / n 3/4 75.0% 30 to 95% -25.0 n/a n/a",
    ]
    assert "a / m passed 4 of 4 shared tasks and b / n 3 of 4." in " ".join(text.split())
    assert "differ in both arm and model" in text


def test_a_unit_graphs_progress_shows_although_no_run_passed():
    report = build_report([row("fail", units={"total": 3, "resolved": 2}, regressions=1)])
    assert any(line.startswith("a / m 0/1 0.0%") and " 2/3 " in line for line in words(printed(report)))
    assert "a / m 66.7% 1.00" in words(printed(report, details=True))
