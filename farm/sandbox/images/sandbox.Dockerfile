# The default sandbox. Any image with python3 and a shell can stand in for it.
ARG BASE
FROM ${BASE}
RUN set -e; missing=; \
    for tool in git:git rg:ripgrep curl:curl jq:jq ps:procps unzip:unzip file:file node:nodejs npm:npm; do \
      command -v "${tool%%:*}" >/dev/null || missing="$missing ${tool#*:}"; \
    done; \
    if [ -n "$missing" ]; then \
      apt-get update; \
      apt-get install -y --no-install-recommends ca-certificates $missing; \
      rm -rf /var/lib/apt/lists/*; \
    fi
