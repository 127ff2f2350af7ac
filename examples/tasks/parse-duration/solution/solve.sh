#!/bin/sh
set -eu
cp /solution/*.py /app/
