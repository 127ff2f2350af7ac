#!/usr/bin/env bash
# Provides a Redis and the one sandbox back end that `runyard run` will choose.
source "$(dirname "$0")/host.sh"

[ -n "${RUNYARD_REDIS_URL:-}" ] || scripts/redis.sh --or-docker

case ${RUNYARD_SANDBOX:-auto} in
    bubblewrap) scripts/bubblewrap.sh ;;
    docker) scripts/sandbox-image.sh ;;
    *)
        if docker_is_usable; then
            scripts/sandbox-image.sh
        else
            say "Docker is not usable here, so the demo runs in bubblewrap"
            scripts/bubblewrap.sh
        fi
        ;;
esac
