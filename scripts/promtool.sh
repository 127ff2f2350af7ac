#!/usr/bin/env bash
# Provides promtool. Debian's package would start a server, so it is only unpacked, into .tools/.
source "$(dirname "$0")/host.sh"

if has promtool || [ -x .tools/promtool ]; then exit 0; fi

if ! has apt-get; then
    install_package promtool - golang-github-prometheus prometheus
    exit 0
fi

# Newer releases have split it from the server.
download() { (cd "$work" && { apt-get download -qq promtool || apt-get download -qq prometheus; } 2>/dev/null); }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
say "unpacking promtool into .tools/"
if ! download; then
    can_be_root && { as_root apt-get update -qq >&2 || say "some package lists could not be updated; going on"; }
    download || die "promtool is missing, and apt-get cannot download it. Put it on PATH, then run this again."
fi
dpkg-deb -x "$work"/*.deb "$work/root"
install -D "$work/root/usr/bin/promtool" .tools/promtool
