FROM debian:bookworm-slim

# scripts/sandbox-image.sh reads this line, to build the same image where no base can be pulled.
ARG PACKAGES="bash ca-certificates git procps python-is-python3 python3 python3-pip python3-pytest python3-venv"

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $PACKAGES \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
CMD ["bash"]
