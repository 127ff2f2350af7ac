#!/usr/bin/env bash
# Provides llama-server: the one on PATH, or else conda-forge's, in the folder $1.
source "$(dirname "$0")/../scripts/host.sh"

prefix=$1
# The check reads the server's log, whose form changes between builds.
package='llama.cpp=9222=cpu*'

if has llama-server || [ -x "$prefix/bin/llama-server" ]; then exit 0; fi

has micromamba || die "llama-server is missing. Put it on PATH (macOS: brew install llama.cpp), or install micromamba."
say "installing $package from conda-forge into $prefix"
micromamba create --yes --quiet --root-prefix "$PWD/.tools/micromamba" --prefix "$PWD/$prefix" \
    --override-channels --channel conda-forge "$package" >&2
