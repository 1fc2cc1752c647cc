#!/usr/bin/env bash
# Trains on every visible GPU of this machine, or with one worker if there is none.
# usage: [CUDA_VISIBLE_DEVICES=0,1] single_node.sh [CONFIG.yaml] [key=value ...]
set -euo pipefail
config=()
if [[ $# -gt 0 && ${1%%/*} != *=* ]]; then config=("$1") && shift; fi
unset RAY_ADDRESS # which would take the run to a cluster
exec hgnn-dist train "${config[@]}" cluster.workers=all "$@"
