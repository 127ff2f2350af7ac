SOURCES = ["cache.py"]
SETUP = '''
from cache import Cache

def play(steps):
    """On a cache of two entries that live 10 s: "a=1" stores, "a" reads, "+5" waits, "#" counts."""
    now, seen = 0, []
    cache = Cache(2, 10, lambda: now)
    for step in steps.split():
        if step[0] == "+":
            now += int(step)
        elif "=" in step:
            cache.put(step[0], int(step[2:]))
        else:
            seen.append(len(cache) if step == "#" else cache.get(step, "gone"))
    return seen
'''
CHECKS = [
    ("play('a=0 a b #')", [0, "gone", 1]),
    ("play('a=1 b=2 c=3 a b c')", ["gone", 2, 3]),
    ("play('a=1 b=2 a c=3 a b')", [1, 1, "gone"]),
    ("play('a=1 b=2 a c=3 a d=4 a c')", [1, 1, 1, "gone"]),
    ("play('a=1 b=2 b a z c=3 b #')", [2, 1, "gone", "gone", 2]),
    ("play('a=1 b=2 a=4 c=3 a b')", [4, "gone"]),
    ("play('a=1 +9 a +1 a')", [1, "gone"]),
    ("play('a=1 +6 a=2 +6 a')", [2]),
    ("play('a=1 +5 b=2 +5 # +5 #')", [1, 0]),
    ("play('a=1 +5 b=2 a +6 c=3 b c')", [1, 2, 3]),
]
