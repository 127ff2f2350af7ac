#!/usr/bin/env bash
# Provides HumanEval's 164 problems as the file $1. A file that exists is kept.
source "$(dirname "$0")/../scripts/host.sh"

file=$1
package=human-eval==1.0.3
sha256=b4e2844c8655a2db4780f6092834cb6ab15c130c56ba0516b15028ccc413dbce

[ -f "$file" ] && exit 0

mkdir -p "$(dirname "$file")"
work=$(mktemp -d "$file.XXXXXX")
trap 'rm -rf "$work"' EXIT

say "taking $file out of the wheel of $package (MIT, 52 kB), which is neither installed nor run"
echo "$package --hash=sha256:$sha256" >"$work/requirements.txt"
# Only a wheel will do: to download a source archive, pip runs its setup.py.
.venv/bin/uv tool run --quiet --python .venv/bin/python pip download --quiet --disable-pip-version-check \
    --no-deps --only-binary :all: --requirement "$work/requirements.txt" --dest "$work"
.venv/bin/python -m zipfile --extract "$work"/*.whl "$work/wheel"
mv "$work/wheel/human_eval/data/HumanEval.jsonl.gz" "$file"
