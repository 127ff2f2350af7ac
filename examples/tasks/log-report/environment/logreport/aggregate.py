def summarise(requests):
    raise NotImplementedError
