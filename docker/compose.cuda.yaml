# Gives the machine's GPUs to the cluster. Needs the NVIDIA Container Toolkit.
#   docker compose -f docker/compose.yaml -f docker/compose.cuda.yaml up --build --wait
services:
  head: # offers no GPU to Ray, but a run with one worker takes place here
    build:
      target: cuda
    deploy:
      resources: &gpus
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  worker:
    build:
      target: cuda
    deploy:
      replicas: 1 # a second would offer the same GPUs again
      resources: *gpus
