# A farm on one host. First: `farm acl deploy`, then put your model keys in deploy/keys.env. See docs/operating.md.
name: skillfarm

x-farm: &farm
  image: ${FARM_IMAGE:-skillfarm/farm}
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  security_opt: [no-new-privileges]
  volumes: [./farm.toml:/etc/skillfarm/farm.toml:ro]
  depends_on:
    redis: { condition: service_healthy }

# These two start sandboxes beside themselves. The Docker socket is root on this host.
x-sandboxing: &sandboxing
  <<: *farm
  user: root
  volumes:
    - ./farm.toml:/etc/skillfarm/farm.toml:ro
    - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    - work:/work

x-work: &work
  FARM_HOME: /work/home
  FARM_WORK_DIR: /work
  FARM_WORK_VOLUME: ${COMPOSE_PROJECT_NAME}_work

x-keys: &keys
  - { path: keys.env, required: false }

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7.4}
    restart: unless-stopped
    command: redis-server --aclfile /users.acl --dir /data --appendonly yes --save "" --maxmemory-policy noeviction --bind 0.0.0.0
    volumes: [./users.acl:/users.acl:ro, redis:/data]
    ports: ["127.0.0.1:${REDIS_PORT:-6390}:6379"]
    healthcheck:
      test: redis-cli ping | grep -q NOAUTH
      interval: 2s

  server:
    <<: *farm
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: { BASE: "${BASE_IMAGE:-python:3.12-slim-bookworm}" }
    command: farm serve --host 0.0.0.0
    cap_drop: [ALL]
    env_file: *keys # For POST /api/mco/arena-grade, and webhook_env.
    environment:
      FARM_TOKEN: ${FARM_TOKEN:?Run farm acl deploy first}
      FARM_BROKER: redis://dispatcher:${FARM_DISPATCHER_PASSWORD:?}@redis/0
    volumes: [./farm.toml:/etc/skillfarm/farm.toml:ro, store:/data]
    ports: ["127.0.0.1:${SERVER_PORT:-8765}:8765"]
    healthcheck:
      test: python -c "import urllib.request as u; u.urlopen('http://127.0.0.1:8765/healthz')"
      interval: 10s

  executor:
    <<: *sandboxing
    command: farm-worker executor --sandbox docker
    env_file: *keys
    environment:
      <<: *work
      FARM_BROKER: redis://executor:${FARM_EXECUTOR_PASSWORD:?}@redis/0

  check:
    <<: *sandboxing
    command: farm-worker check --sandbox docker --jobs 2
    environment:
      <<: *work
      FARM_BROKER: redis://check:${FARM_CHECK_PASSWORD:?}@redis/0

  grader:
    <<: *farm
    command: farm-worker grader
    cap_drop: [ALL]
    env_file: *keys
    environment:
      FARM_BROKER: redis://grader:${FARM_GRADER_PASSWORD:?}@redis/0

  flower:
    <<: *farm
    command: python -m workers.flower executor 0.0.0.0 5555
    cap_drop: [ALL]
    environment:
      FARM_BROKER: redis://executor:${FARM_EXECUTOR_PASSWORD:?}@redis/0
      FLOWER_BASIC_AUTH: farm:${FARM_FLOWER_PASSWORD:?}
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]

  flower-graders:
    <<: *farm
    command: python -m workers.flower grader 0.0.0.0 5555
    cap_drop: [ALL]
    environment:
      FARM_BROKER: redis://grader:${FARM_GRADER_PASSWORD:?}@redis/0
      FLOWER_BASIC_AUTH: farm:${FARM_FLOWER_PASSWORD:?}
    ports: ["127.0.0.1:${FLOWER_GRADERS_PORT:-5556}:5555"]

volumes:
  redis:
  store:
  work:
