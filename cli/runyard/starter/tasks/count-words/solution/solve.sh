#!/bin/sh
set -eu
sed -i "s/splitlines()/split()/" count_words.py
