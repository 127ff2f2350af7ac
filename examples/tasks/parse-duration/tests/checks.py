SOURCES = ["durations.py"]
SETUP = "from durations import parse_duration"
CHECKS = [
    ("parse_duration('45s')", 45),
    ("parse_duration('0s')", 0),
    ("parse_duration('2d3h4m5s')", 183845),
    ("parse_duration('90m')", 5400),
    ("parse_duration(' 1H 30m ')", 5400),
    ("parse_duration('')", ValueError),
    ("parse_duration('1h30')", ValueError),
    ("parse_duration('30m1h')", ValueError),
    ("parse_duration('1m1m')", ValueError),
    ("parse_duration('1.5h')", ValueError),
]
