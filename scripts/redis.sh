#!/usr/bin/env bash
# Provides a Redis or Valkey server. With --or-docker, the official image will do.
source "$(dirname "$0")/host.sh"

image=redis:7-alpine

has_official_image() {
    docker_is_usable || return 1
    has_image "$image" && return 0
    say "no redis-server on PATH; trying to pull $image"
    docker pull -q "$image" >/dev/null 2>&1
}

if has redis-server || has valkey-server; then exit 0; fi
if [ "${1:-}" = --or-docker ] && has_official_image; then exit 0; fi

# Fedora has replaced Redis with Valkey; older Red Hat systems have only Redis.
rpm=redis
if has dnf && dnf -q info valkey >/dev/null 2>&1; then rpm=valkey; fi
install_package Redis redis-server "$rpm" redis
