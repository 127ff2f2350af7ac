"""The operator's webhook: `lookout` turns events into notices, and `courier` delivers them."""

LIFE_S = 7 * 86400
"""How long an event stays worth telling."""
