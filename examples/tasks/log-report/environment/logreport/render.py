def to_csv(rows):
    raise NotImplementedError
