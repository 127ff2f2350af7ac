"""Internal: admits runs fairly, sends them to workers, and reaps lapsed leases."""
