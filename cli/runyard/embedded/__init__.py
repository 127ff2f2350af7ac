"""The service's parts, started in this process: for `runyard serve`, and privately for `runyard run`."""
