"""Pages about deploying and operating Runyard."""

from runyard._serve import redis_log, redis_server
from runyard_api import ownership
from runyard_api.auth import sign_ins
from runyard_api.auth.oidc import claims, issuer, people
from runyard_collector.webhook import delivery, events, signing
from runyard_core import api_models
from runyard_core.errors import UnreadableState
from runyard_core.store import append_log, audit_log, store, worker_rights, worker_users
from runyard_worker.daemon.health import Health
from runyard_worker.sandbox.docker import firewall, gpus, storage, trial
from runyard_worker.sandbox.kubernetes import (
    backend,
    builds,
    images,
    isolation,
    layout,
    network,
    room,
    services,
    states,
    toolkits,
    volumes,
)
from scripts.reference import deployment
from scripts.reference.docstrings import doc, section
from scripts.reference.markdown import code, table
from scripts.reference.page import Page

_VALUES = "deploy/helm/runyard/values.yaml"
_FIRST_HOST = ("compose.yaml", "deploy/worker/service.yaml")


def _paragraph(thing: object) -> str:
    """Return a docstring whose summary runs on into the text after it."""
    return doc(thing).replace("\n\n", "\n", 1)


PAGES = [
    Page(
        "deployment.md",
        "Compose and systemd",
        [
            "[Set up a server](../guides/server.md) shows these files in use.",
            deployment.opening_comment("deploy/up.sh"),
            "## Services",
            deployment.compose_services("compose.yaml"),
            "## Variables",
            "These go in `.env`. Provider keys and the workers' settings go in `deploy/providers.env`, "
            "which only workers read.",
            deployment.compose_variables(*_FIRST_HOST),
            "## With TLS",
            deployment.opening_comment("deploy/compose.tls.yaml"),
            deployment.compose_variables("deploy/compose.tls.yaml", beyond=_FIRST_HOST),
            "## A further host",
            "`deploy/worker/.env` takes the variables above that concern a worker or its image, and these:",
            deployment.compose_variables("deploy/worker/compose.yaml", beyond=_FIRST_HOST),
            "## systemd",
            deployment.opening_comment("deploy/worker/runyard-worker.service"),
        ],
    ),
    Page(
        "helm-values.md",
        "Helm values",
        [
            "[Run on Kubernetes](../guides/kubernetes.md) shows how to install, upgrade and scale.",
            deployment.opening_comment(_VALUES),
            deployment.helm_values(_VALUES),
        ],
    ),
    Page(
        "sandboxes.md",
        "Sandboxes on Docker and Kubernetes",
        [
            "[Sandboxes](../explanation/sandboxes.md) compares the kinds, and says what is tested. "
            "`runyard doctor` says what is in force on a host.",
            section("Disk", storage),
            _paragraph(storage.MeasuringWatch),
            _paragraph(storage.Quotas),
            section("GPUs", gpus.Gpus),
            section("Closed addresses", firewall),
            section("Runtimes", trial),
            doc(trial, "_GVISOR_ADVICE"),
            section("Pods", backend),
            _paragraph(layout.Layout),
            _paragraph(services.PodService),
            _paragraph(volumes.Volumes),
            "## Images of pods",
            _paragraph(images.Images),
            _paragraph(builds.RemoteBuilder),
            _paragraph(toolkits.ArchiveInstaller),
            section("Networks of pods", isolation.Isolation),
            table(
                ["Means", "Meaning"],
                [(code(name), doc(isolation.Isolation, f"by_{name}")) for name in ("policy", "firewall")],
            ),
            doc(network.PodNetwork),
            section("When a pod waits or ends", room),
            doc(states),
        ],
    ),
    Page(
        "workers.md",
        "Workers and versions",
        [section("Out of rotation", Health), section("Records of another version", UnreadableState)],
    ),
    Page(
        "redis.md",
        "Redis",
        [
            section("A Redis of your own", redis_server.open_store),
            section("Workers' users", worker_users.WorkerUserStore),
            table(
                ["A worker's user", "What"],
                [
                    ("Reads and writes", doc(worker_rights, "WRITTEN")),
                    ("Only reads", doc(worker_rights, "READ")),
                    ("Cannot reach", doc(worker_rights, "HIDDEN")),
                ],
            ),
            section("When it is full", store, "_MAX_MEMORY_SHARE"),
            section("After a full disk", append_log),
            section("After a power cut", redis_log),
        ],
    ),
    Page(
        "access.md",
        "Roles, owners and sign-ins",
        [
            "[Share a server with a team](../guides/teams.md) shows how to set these up.",
            section("Roles", api_models, "Role"),
            section("Owners", ownership),
            section("People's names", claims, "_NAME_PREFIX"),
            section("Sign-ins", sign_ins),
            section("JWTs", people),
            _paragraph(issuer),
            section("The audit log", audit_log.AuditLog),
        ],
    ),
    Page(
        "alerts.md",
        "Alerts and dashboards",
        [
            "[Monitor a server](../guides/monitoring.md) shows how to use these.",
            "## Dashboards",
            "`deploy/grafana/generate.py` writes them. To change one, edit that program and run it.",
            deployment.dashboards("deploy/grafana/dashboards"),
            "## Alerts",
            "The rules are in `deploy/prometheus/alerts.yaml`. "
            + deployment.opening_comment("deploy/prometheus/alerts.yaml"),
            deployment.alerts("deploy/prometheus/alerts.yaml"),
        ],
    ),
    Page(
        "webhook.md",
        "The webhook",
        [
            doc(events, "Event"),
            section("The body", events.Notice),
            table(
                ["Field", "Meaning"],
                [(code(name), doc(events.Notice, name)) for name in events.Notice.model_fields],
            ),
            section("Delivery", delivery),
            section("Signatures", signing.Signer),
        ],
    ),
]
