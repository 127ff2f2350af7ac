import csv
import io


def to_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("route", "count", "errors", "p95_ms"), *rows])
    return text.getvalue()
