# Adds one agent CLI, and the Node.js that it may need, to a sandbox image.
ARG BASE
ARG NODE
FROM ${NODE} AS install
ARG PACKAGE
RUN npm install --prefix /opt/agent --no-audit --no-fund "${PACKAGE}" && cp -L "$(command -v node)" /opt/agent/node

FROM ${BASE}
ARG PROGRAM
COPY --from=install /opt/agent /opt/agent
USER root
RUN ln -sf /opt/agent/node /usr/local/bin/node \
 && ln -sf "/opt/agent/node_modules/.bin/${PROGRAM}" "/usr/local/bin/${PROGRAM}"
