#!/usr/bin/env bash
# Provides an S3 server: the weed on PATH, or else conda-forge's, in .tools/.
source "$(dirname "$0")/host.sh"

prefix=.tools/seaweedfs

if has weed || [ -x "$prefix/bin/weed" ]; then exit 0; fi

has micromamba || die "SeaweedFS is missing. Put weed on PATH (macOS: brew install seaweedfs), or install micromamba."
say "installing seaweedfs from conda-forge into $prefix"
micromamba create --yes --quiet --root-prefix "$PWD/.tools/micromamba" --prefix "$PWD/$prefix" \
    --override-channels --channel conda-forge seaweedfs >&2
