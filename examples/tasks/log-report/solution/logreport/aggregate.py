from collections import Counter, defaultdict


def summarise(requests):
    times, errors = defaultdict(list), Counter()
    for route, status, milliseconds in requests:
        times[route].append(milliseconds)
        errors[route] += status >= 500
    rows = [(r, len(ms), errors[r], sorted(ms)[(95 * len(ms) - 1) // 100]) for r, ms in times.items()]
    return sorted(rows, key=lambda row: (-row[1], row[0]))
