def parse_duration(text: str) -> int:
    """The number of seconds in a duration such as "1h30m"."""
    raise NotImplementedError
