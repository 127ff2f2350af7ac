"""Internal: the models, task formats, store and settings that every other part shares."""
