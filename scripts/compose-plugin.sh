#!/usr/bin/env bash
# Provides Compose v2. Where Docker lacks it, conda-forge's goes into .tools/, never into the system.
source "$(dirname "$0")/host.sh"

require_docker "Compose"
if docker compose version >/dev/null 2>&1 || [ -x .tools/compose/bin/docker-compose ]; then exit 0; fi

has micromamba || die "Compose v2 is missing. Install Docker's Compose plugin, or micromamba, then run this again."
say "installing Compose v2 into .tools/compose"
micromamba create -y -q -p "$PWD/.tools/compose" -c conda-forge 'docker-compose>=2.24,<3' >&2
