"""Real parts for tests: Redis, `runyard` processes, and tasks written to disk."""
