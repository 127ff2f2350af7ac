#!/usr/bin/env bash
# Provides bubblewrap, and checks that the system lets it make a sandbox.
source "$(dirname "$0")/host.sh"

[ "$(uname -s)" = Linux ] || die "bubblewrap runs only on Linux. Elsewhere, Runyard needs Docker, and its tests need a Linux machine."
has bwrap || install_package bubblewrap bubblewrap bubblewrap bubblewrap

if ! refusal=$(bwrap --unshare-all --ro-bind / / true 2>&1); then
    say "$refusal"
    die "bubblewrap cannot make a sandbox here. It needs a system that allows this user to create user namespaces."
fi
