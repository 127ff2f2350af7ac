"""Tasks: the model, the formats that are read into it, and the bundles in which they travel."""
