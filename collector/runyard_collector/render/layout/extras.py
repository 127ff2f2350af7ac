"""Lays out the tables that only some sweeps have."""

from runyard_collector.render.layout.page import (
    MAX_ROWS,
    SIDE,
    Column,
    Entry,
    Row,
    Table,
    rate_entry,
    warning_count,
)
from runyard_collector.report import formatting as show
from runyard_collector.report.model import ArmSummary, Report

_GRADES = ("identical", "placed", "equivalent")


def continuation(report: Report) -> Table:
    rows: list[Row] = [
        {
            SIDE: show.arm_label(arm),
            "First-try pass rate": rate_entry(arm.first_try_pass_rate),
            "Final pass rate": rate_entry(arm.pass_rate),
            "Mean phases": show.number(arm.mean_phases, 2),
        }
        for arm in show.continued_arms(report)
    ]
    description = "A first try ends when the checks first run. All other tables use the final pass rate."
    return Table("Continuation", description, rows)


def equipment(report: Report) -> Table:
    offered = show.offered_equipment(report)
    rows: list[Row] = [
        {
            SIDE: show.side(arm),
            Column("Offered"): show.equipment_name(use),
            "Share of runs": rate_entry(use.share),
            "Used in": show.runs_that_used(use),
            "Unknown": warning_count(use.unknown),
            "Pass rate when used": show.percent(use.pass_rate_used),
            "When not": show.percent(use.pass_rate_unused),
        }
        for arm, use in offered[:MAX_ROWS]
    ]
    description = f"How often each was used, in the scored runs that were offered it. {show.USE_IS_NO_CAUSE}"
    return Table("Skills and MCP servers", description, rows, omitted_rows=len(offered) - len(rows))


def regrade(arms: list[ArmSummary]) -> Table:
    rows: list[Row] = [
        {
            SIDE: show.side(arm),
            "Earlier pass rate": show.percent(regraded.earlier_pass_rate),
            "Pass rate": rate_entry(arm.pass_rate),
            "Earlier mean reward": show.number(regraded.earlier_mean_reward, 2),
            "Mean reward": show.figure(arm, "mean_reward"),
            "Changed": Entry(f"{regraded.changed}/{regraded.runs}", "warn" if regraded.changed else ""),
            "Fail to pass": show.number(regraded.fail_to_pass),
            "Pass to fail": show.number(regraded.pass_to_fail),
        }
        for arm in arms
        if (regraded := arm.regraded)
    ]
    return Table("Regrade", "The same work, graded by the old checks and by the new ones.", rows)


def units(arms: list[ArmSummary]) -> Table:
    rows: list[Row] = [
        {
            SIDE: show.side(arm),
            "Units resolved": show.units_resolved(arm),
            "Resolve rate": rate_entry(arm.units.resolve_rate if arm.units else None),
            "Regressions a run": show.number(arm.regressions_per_run, 2),
        }
        for arm in arms
        if arm.units or arm.regressions_per_run is not None
    ]
    description = "Of the tasks that are graphs of units. The rate and the regressions are means over tasks."
    return Table("Units", description, rows)


def gold_grades(arms: list[ArmSummary]) -> Table:
    grades = [*_GRADES, *(grade for arm in arms for grade in arm.gold_grades)]
    columns = {grade: Column(grade.capitalize() if grade in _GRADES else grade, "figure") for grade in grades}
    rows: list[Row] = [
        {SIDE: show.side(arm), **{columns[g]: show.number(arm.gold_grades.get(g, 0)) for g in columns}}
        for arm in arms
        if arm.gold_grades
    ]
    description = (
        "Whether a passing change is identical to the gold patch, edits the same places, or differs."
    )
    return Table("Gold grades", description, rows)


def rewards(arms: list[ArmSummary]) -> Table:
    """Give each named reward a row rather than a column, since tasks may name any number of them."""
    sides = {Column(show.side(arm), "figure"): arm.rewards for arm in arms}
    rows: list[Row] = [
        {Column("Reward"): name, **{side: show.number(means.get(name), 3) for side, means in sides.items()}}
        for name in sorted({name for arm in arms for name in arm.rewards})
    ]
    return Table("Named rewards", "Each is a mean over the tasks whose checks report it.", rows)


def flags(arms: list[ArmSummary]) -> Table:
    rows: list[Row] = [
        {
            SIDE: show.side(arm),
            Column("Runs, by flag"): show.counts(arm.flags),
            "Passes with tests changed": warning_count(arm.passes_with_tests_changed),
        }
        for arm in arms
        if arm.flags
    ]
    return Table("Flags", "", rows)
