SOURCES = [f"logreport/{name}.py" for name in ("__main__", "parse", "aggregate", "render")]
SETUP = """
from logreport.__main__ import report
from logreport.aggregate import summarise
from logreport.parse import parse_line
from logreport.render import to_csv
"""
HEADER = "route,count,errors,p95_ms\n"
CHECKS = [
    ("parse_line('GET /users/42?full=1 200 35ms\\n')", ("GET /users/:id", 200, 35)),
    ("parse_line('PUT  /v2/1/2/3d 204 0ms')", ("PUT /v2/:id/:id/3d", 204, 0)),
    ("list(map(parse_line, ['', 'GET / 200 5', 'get / 200 5ms', 'GET / 200 5ms x']))", [None] * 4),
    ("summarise([('a', 499, 5), ('a', 500, 9)])", [("a", 2, 1, 9)]),
    ("summarise(('a', 200, ms) for ms in range(20, 0, -1))", [("a", 20, 0, 19)]),
    ("[row[0] for row in summarise((route, 200, 1) for route in 'bcac')]", ["c", "a", "b"]),
    ("to_csv([('GET /', 2, 0, 7)])", HEADER + "GET /,2,0,7\n"),
    ("to_csv([('GET /a,b', 1, 0, 7)])", HEADER + '"GET /a,b",1,0,7\n'),
    ("report([])", HEADER),
    ("report(['GET /u/1 200 3ms', 'noise', 'GET /u/2 502 8ms'])", HEADER + "GET /u/:id,2,1,8\n"),
]
