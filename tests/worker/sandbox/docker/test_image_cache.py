import os
import secrets
import time

import pytest

from tests.rig.tasks import BUSYBOX

MB = 1 << 20


def large(mb):
    return {secrets.token_hex(4): bytes(mb * MB)}


def use(host, name):
    """As a run does, without the time that its container takes."""
    spec = host.spec(name)
    with host.backend._images.use(spec, spec):
        pass
    time.sleep(0.02)  # Uses are ordered by files' times, which advance in ticks of up to 10 ms.


@pytest.fixture
def present(engine):
    def among(names):
        tags = {tag for image in engine.images() for tag in image["RepoTags"] or []}
        return [name in tags for name in names]

    return among


def test_old_images_go_as_new_ones_arrive_and_a_shared_layer_counts_once(
    image_host, registry, engine, present
):
    shared_mb, server, below = 12 + engine.inspect_image(BUSYBOX)["Size"] // MB, registry(), [large(12)]
    host = image_host(image_cache_mb=shared_mb + 8)
    first, second, third = names = [server.push(f"app{number}", large(3), below=below) for number in range(3)]
    for name in (first, second, first, third):
        use(host, name)
    assert (present(names), sum(server.pulls.values())) == ([True, False, True], 3)


@pytest.mark.long
def test_sixty_images_go_through_a_cache_for_six(image_host, registry, engine, present):
    server, host = registry(), image_host(image_cache_mb=engine.inspect_image(BUSYBOX)["Size"] // MB + 25)
    names = [server.push(f"app{number}", large(4)) for number in range(60)]
    for name, coming in zip(names, [*names[1:], names[-1]], strict=True):
        host.fetch(host.spec(coming))
        use(host, name)
        assert sum(present(names)) <= 6
    assert (present(names), set(server.pulls.values())) == ([False] * 54 + [True] * 6, {1})


def test_an_image_stays_while_it_is_used_or_awaits_its_first_run(image_host, registry, present, tmp_path):
    server, host, neighbour = registry(), image_host(image_cache_mb=0), image_host(image_cache_mb=0)
    used, forgotten = names = [server.push("used"), server.push("forgotten")]
    for name in names:
        host.fetch(host.spec(name))
    neighbour.backend.trim_cache()
    assert present(names) == [True, True]

    spec = host.spec(used.removesuffix(":latest"))
    with host.backend._images.use(spec, spec):
        for file in tmp_path.rglob("*.held"):
            os.utime(file, (0, 0))
        neighbour.backend.trim_cache()
        assert present([used, forgotten]) == [True, False]
    neighbour.backend.trim_cache()
    assert present([used]) == [False]


def test_only_images_that_runyard_fetched_are_ever_removed(image_host, registry, engine, present):
    server, host = registry(), image_host(image_cache_mb=0)
    theirs, taken_over, base = names = [server.push(name) for name in ("theirs", "taken-over", "base")]
    engine.pull(theirs)
    use(host, theirs)
    use(host, taken_over)
    engine.pull(server.push("taken-over"))
    spec = host.dockerfile(f"FROM {base}\nCOPY --from={theirs} /id /\n")
    with host.backend._images.use(spec, spec) as built:
        host.backend.trim_cache()
        assert (present(names), built.id in host.backend.image_ids()) == ([True] * 3, True)
    host.backend.trim_cache()
    assert (present(names), built.id in host.backend.image_ids()) == ([True, True, False], False)
