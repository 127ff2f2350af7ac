"""The guards and in-flight controls of the loops, one a file. Checkpoints are in `checkpoints.py`."""
