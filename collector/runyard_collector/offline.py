"""Reports from files, without a server."""

from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from runyard_collector.bulk import in_bulk
from runyard_collector.reduction import Reduction
from runyard_collector.report import Report, Setting
from runyard_collector.rows import read_rows
from runyard_core.plan import split_run_id
from runyard_core.scoring import Scoring

RESULTS_FILE = "results.jsonl"

# Parsing and reducing by turns, a row at a time, is a sixth slower.
_ROWS_AT_ONCE = 32


@in_bulk()
def report_from(path: Path, scoring: Scoring | None = None) -> Report:
    """`path` is a file of rows, or the folder of a `runyard run`.

    That folder's `report.json` holds what rows cannot: the weights, the provenance, the runs saved.
    """
    file = path / RESULTS_FILE if path.is_dir() else path
    setting = _setting_beside(file)
    reduction, sweeps = Reduction(), set()
    # A sweep whose tasks were all set aside has no rows, and is no mistake.
    is_all_set_aside = setting.total == 0 and file.is_file() and not file.stat().st_size
    rows = iter(()) if is_all_set_aside else read_rows(file)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        for row in batch:
            reduction.add(row)
            sweeps.add(split_run_id(row.run_id or "")[0])
    if sweeps - {setting.provenance.sweep_id}:
        setting = Setting()
    return reduction.report(setting.model_copy(update={"scoring": scoring or setting.scoring}))


def _setting_beside(file: Path) -> Setting:
    if file.name != RESULTS_FILE:
        return Setting()
    try:
        return Setting.model_validate_json(file.with_name("report.json").read_bytes())
    except (OSError, ValidationError):  # Rows from elsewhere have none, or another program's.
        return Setting()
