# One image for the server, the workers and Flower. Build it from the repository's root.
ARG BASE=python:3.12-slim-bookworm
FROM ${BASE}
RUN command -v git >/dev/null || { apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*; }
COPY pyproject.toml README.md constraints.txt /src/
COPY farm /src/farm
COPY workers /src/workers
RUN python3 -m venv /opt/farm \
 && /opt/farm/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src \
 && install -d -o 10001 /data
ENV PATH=/opt/farm/bin:$PATH FARM_HOME=/data HOME=/tmp
USER 10001
WORKDIR /etc/skillfarm
