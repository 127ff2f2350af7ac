#!/usr/bin/env bash
# Provides the default sandbox image. An image that exists is kept; remove it to have it rebuilt.
source "$(dirname "$0")/host.sh"

image=runyard-sandbox:latest
context=worker/runyard_worker/sandbox/image
base=$(sed -n 's/^FROM //p' "$context/Dockerfile")
packages=$(sed -n 's/^ARG PACKAGES="\(.*\)"$/\1/p' "$context/Dockerfile")

bootstrap() {
    has debootstrap || install_package debootstrap debootstrap debootstrap -
    can_be_root || die "$base cannot be pulled, and debootstrap needs root. As root, run: make image"
    local suite=${base#*:}
    # /tmp is often mounted nodev or noexec, which debootstrap refuses.
    work=$(mktemp -d /var/tmp/runyard-image.XXXXXX)
    # An interrupted debootstrap leaves /proc and /sys mounted in its target.
    trap 'as_root rm -rf --one-file-system "$work"' EXIT
    local root=$work/root

    say "$base cannot be pulled; building $image with debootstrap (2 to 5 minutes, once)"
    if ! as_root debootstrap --variant=minbase --include="${packages// /,}" "${suite%-slim}" "$root" >"$work/log" 2>&1; then
        tail -n 20 "$work/log" >&2
        die "debootstrap failed. Check that this machine reaches Debian's packages."
    fi
    as_root mkdir "$root/app"
    as_root tar -C "$root" -c --numeric-owner \
        --exclude='./var/cache/apt/*.bin' --exclude='./var/cache/apt/archives/*.deb' \
        --exclude='./var/lib/apt/lists/*' --exclude='./usr/share/doc/*' --exclude='./usr/share/locale/*' . |
        docker import \
            --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
            --change 'WORKDIR /app' --change 'CMD ["bash"]' - "$image" >/dev/null
}

require_docker "The sandbox image"
has_image "$image" && exit 0

if has_image "$base" || docker pull -q "$base" >/dev/null 2>&1; then
    say "building $image from $base, with $packages"
    docker build -q -t "$image" "$context" >/dev/null
else
    bootstrap
fi
say "$image is ready"
