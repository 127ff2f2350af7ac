# Any base will do that has Python 3.11 or newer, with its venv module, and CA certificates.
ARG BASE_IMAGE=python:3.12-slim-bookworm

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir --disable-pip-version-check uv
ENV UV_PROJECT_ENVIRONMENT=/opt/runyard UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --frozen --no-dev --no-install-project
COPY . .
RUN /opt/uv/bin/uv sync --frozen --no-dev --no-editable \
    && install -m 644 deploy/health.py /opt/runyard/health.py

FROM ${BASE_IMAGE}
RUN install -d -o 8700 -g 8700 /data
COPY --from=build /opt/runyard /opt/runyard
ENV PATH=/opt/runyard/bin:$PATH RUNYARD_CACHE_DIR=/var/cache/runyard
USER 8700:8700
WORKDIR /data
ENTRYPOINT ["runyard"]
CMD ["--help"]
