# Adds one agent CLI, and the Node.js that it may need, to a sandbox image.
ARG BASE
ARG NODE
FROM ${NODE} AS install
ARG PACKAGE
ARG PROGRAM
USER root
COPY certificates.pem /tmp/certificates.pem
# Some CLIs put their program in place with an install script, which npm 12 runs only if package.json allows it.
RUN set -e; mkdir -p /opt/agent; cd /opt/agent; \
    if [ -s /tmp/certificates.pem ]; then export NODE_EXTRA_CA_CERTS=/tmp/certificates.pem; fi; \
    printf '{"allowScripts": {"%s": true}}' "${PACKAGE%@*}" > package.json; \
    npm install --no-audit --no-fund "${PACKAGE}"; \
    cp -L "$(command -v node)" node; \
    "node_modules/.bin/${PROGRAM}" --version

FROM ${BASE}
ARG PROGRAM
COPY --from=install /opt/agent /opt/agent
USER root
RUN ln -sf /opt/agent/node /usr/local/bin/node \
 && ln -sf "/opt/agent/node_modules/.bin/${PROGRAM}" "/usr/local/bin/${PROGRAM}"
