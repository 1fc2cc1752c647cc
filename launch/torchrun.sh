#!/usr/bin/env bash
# Trains on this machine without Ray: a worker per visible GPU, or WORKERS of them.
# With RESTARTS, also give train.resume=true and output.dir.
# usage: [WORKERS=N] [RESTARTS=N] torchrun.sh [CONFIG.yaml] [key=value ...]
set -euo pipefail
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-300} # time for a checkpoint
exec torchrun --standalone --nproc-per-node "${WORKERS:-gpu}" --max-restarts "${RESTARTS:-0}" \
  -m hgnn_dist train "$@"
