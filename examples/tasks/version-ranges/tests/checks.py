SOURCES = ["versions.py"]
SETUP = """
import versions

def allowed(requirement):
    known = "0.0.3 0.0.4 0.2.3 0.2.9 0.3.0 1.2.2 1.2.3 1.2.10 1.10.0 2.0.0".split()
    return " ".join(v for v in known if versions.satisfies(v, requirement))
"""
CHECKS = [
    ("allowed('>1.2.2 <=1.10.0')", "1.2.3 1.2.10 1.10.0"),
    ("allowed('~1.2.3')", "1.2.3 1.2.10"),
    ("allowed('^1.2.3')", "1.2.3 1.2.10 1.10.0"),
    ("allowed('^0.2.3')", "0.2.3 0.2.9"),
    ("allowed('^0.0.3')", "0.0.3"),
    ("allowed('0.3.0 || ^1.0.0 <1.2.3')", "0.3.0 1.2.2"),
    ("versions.satisfies('1.0.0', '1.0.0 || ^x')", ValueError),
    ("versions.satisfies('1.0.0', '1.0.0 ||')", ValueError),
    ("versions.best_match(['1.9.0', '1.10.0', '2.0.0'], '^1.0.0')", "1.10.0"),
    ("versions.best_match(['2.0.0'], '~1.0.0')", None),
]
