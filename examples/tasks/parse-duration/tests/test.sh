#!/bin/sh
mkdir -p /logs/verifier
# -I -S keeps files in /app and site hooks out of the grader. If the grader dies, a reward
# that is there all the same was not written by it.
python3 -I -S /tests/grade.py || rm -f /logs/verifier/reward.json /logs/verifier/reward.txt
