#!/usr/bin/env bash
# Provides the image with which tests show that a sandbox needs neither bash nor Python.
source "$(dirname "$0")/host.sh"

image=runyard-test-busybox:latest

# Debian's dynamic build has the same name, and would not start in an image without libc.
has_static_busybox() { has busybox && ! ldd "$(command -v busybox)" >/dev/null 2>&1; }

assemble() {
    has_static_busybox || install_package "a static busybox" busybox-static busybox -
    say "busybox cannot be pulled; building $image from this machine's static busybox"
    root=$(mktemp -d)
    trap 'rm -rf "$root"' EXIT
    umask 022
    chmod 755 "$root"
    mkdir -p "$root"/{bin,etc,home,root,tmp,usr/bin,var}
    chmod 1777 "$root/tmp"
    cp "$(command -v busybox)" "$root/bin/busybox"
    for applet in $(busybox --list); do
        [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"
    done
    ln -s /bin/busybox "$root/usr/bin/env"
    printf '%s\n' 'root:x:0:0:root:/root:/bin/sh' 'nobody:x:65534:65534:nobody:/home:/bin/false' >"$root/etc/passwd"
    printf '%s\n' 'root:x:0:' 'nogroup:x:65534:' >"$root/etc/group"
    tar -C "$root" -c --owner=0 --group=0 --numeric-owner . |
        docker import --change 'ENV PATH=/usr/local/bin:/usr/bin:/bin' --change 'CMD ["sh"]' - "$image" >/dev/null
}

require_docker "The test image"
has_image "$image" && exit 0

if has_image busybox:stable || docker pull -q busybox:stable >/dev/null 2>&1; then
    say "tagging the official busybox image as $image"
    docker tag busybox:stable "$image"
else
    assemble
fi
