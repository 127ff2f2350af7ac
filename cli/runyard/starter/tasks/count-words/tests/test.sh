#!/bin/sh
# The hidden checks. They are copied in after the agent has ended, and must write a reward.
counts() {
    [ "$(printf "$1" | timeout 10 python3 -I -S /app/count_words.py)" = "$2" ]
}

reward=0
if counts '' 0 && counts 'one two three\n' 3 && counts '  far   apart\n\n\tand below' 4; then
    reward=1
fi
mkdir -p /logs/verifier
echo "{\"reward\": $reward}" > /logs/verifier/reward.json
