#!/usr/bin/env bash
# Trains on every GPU of the Ray cluster at RAY_API_SERVER_ADDRESS, as a job that outlives this shell.
# usage: [SUBMIT_OPTIONS='--no-install --detach'] ray_job.sh [CONFIG.yaml] output.dir=/shared/RUN [key=value ...]
set -euo pipefail
config=()
if [[ $# -gt 0 && ${1%%/*} != *=* ]]; then config=("$1") && shift; fi
read -ra options <<<"${SUBMIT_OPTIONS:-}"
exec hgnn-dist submit "${options[@]}" train "${config[@]}" cluster.workers=all "$@"
