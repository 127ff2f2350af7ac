"""The application. It keeps no state of its own, so any number may serve one deployment."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI

from runyard_api.bodies import BoundedBodies
from runyard_api.pages import add_pages
from runyard_api.pages.rendering import problem_page
from runyard_api.pages.site import Guest
from runyard_api.problems import DOCUMENTED, ProblemDetails, answer_with_problems
from runyard_api.routes import exports, fleet, oversight, results, runs, subscriptions, sweeps, tasks
from runyard_api.services import Services, Using

health = APIRouter(tags=["health"])


@health.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@health.get("/readyz")
def ready(services: Using) -> dict[str, str]:
    """Redis and the blobs answer too."""
    services.store.uptime_s()
    services.blobs.exists("readyz")
    return {"status": "ok"}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds the problem's schema, which no route names as a model since its media type is not JSON's."""
        document = super().openapi()
        schema = ProblemDetails.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= schema.pop("$defs") | {"ProblemDetails": schema}
        return document


def create_app(services: Services, guest: Guest | None = None) -> FastAPI:
    app = _Api(
        title="Runyard",
        version=version("runyard"),
        responses=DOCUMENTED,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    app.add_middleware(BoundedBodies)
    answer_with_problems(app, problem_page)
    # Routes are tried in order, and workers' uploads are by far the most frequent.
    for module in (runs, tasks, exports, sweeps, results, oversight, subscriptions, fleet):
        app.include_router(module.router, prefix="/v1")
    app.include_router(health)
    app.include_router(health, prefix="/v1", include_in_schema=False)
    add_pages(app, guest)
    return app
