# A Ray cluster with TensorBoard on one machine. See docs/launching.md.
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml up --build --wait
name: hgnn-dist

x-service: &service
  build:
    context: ..
    dockerfile: docker/Dockerfile
    target: cpu
  init: true
  restart: unless-stopped

x-ray: &ray
  <<: *service
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a secret of your own, such as `openssl rand -hex 32` prints}
    RAY_USAGE_STATS_ENABLED: "0"
    HGNN_DIST_CACHE: /shared/cache
    HGNN_DIST_DATA: /data
  shm_size: 1gb
  volumes:
    - shared:/shared
    - ${HGNN_DIST_DATA:-no-data}:/data:ro

services:
  head:
    <<: *ray
    # With no CPUs to offer, the head takes no workers.
    command: >-
      ray start --block --head --port 6379 --dashboard-host 0.0.0.0 --num-cpus 0 --num-gpus 0
      --object-store-memory 268435456
    ports:
      - 127.0.0.1:8265:8265
    healthcheck:
      test: wget --quiet --output-document - http://127.0.0.1:8265/api/gcs_healthz
      interval: 5s
      start_period: 2m

  worker:
    <<: *ray
    command: ray start --block --address head:6379 --object-store-memory 268435456
    depends_on:
      head:
        condition: service_healthy
    deploy:
      replicas: 2

  tensorboard:
    <<: *service
    command: tensorboard --logdir /shared/runs --host 0.0.0.0 --port 6006
    ports:
      - 127.0.0.1:6006:6006
    volumes:
      - shared:/shared:ro

volumes:
  shared:
  no-data:
