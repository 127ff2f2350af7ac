"""Celery, as the channel that carries an admitted attempt to its worker and nothing more.

Acknowledgement is early and nothing is redelivered: leases recover lost work within seconds,
where a visibility timeout would take an hour or run long sessions twice. Remote control is off
because, with it on, a worker can stop consuming for good after Redis restarts.
"""

import ssl

from celery import Celery

from runyard_core.store import Store

RUN_ATTEMPT = "runyard.run_attempt"
PULSE = "runyard.pulse"


def celery_app(store: Store) -> Celery:
    app = Celery("runyard", set_as_current=False)
    # The read and write URLs outrank CELERY_BROKER_URL, which another application may have set.
    url = store.url.replace("unix://", "redis+socket://", 1)
    app.conf.update(
        broker_read_url=url,
        broker_write_url=url,
        broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.startswith("rediss:") else None,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "global_keyprefix": store.celery_prefix,
            "ack_emulation": False,
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            "health_check_interval": 5,
        },
        task_acks_late=False,
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 2, "interval_start": 0, "interval_step": 0.2},
        # Unlimited, which is safe because each worker has its own queue and the scheduler bounds it.
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return app
