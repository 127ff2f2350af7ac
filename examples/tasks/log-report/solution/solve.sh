#!/bin/sh
set -eu
cp /solution/logreport/*.py /app/logreport/
