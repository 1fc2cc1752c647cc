#!/usr/bin/env bash
# Trains with a worker per GPU of the allocation. A requeued job continues its run.
# Submit from a folder that all nodes mount, with hgnn-dist's environment active.
# usage: sbatch [--nodes=N --gpus-per-node=N] slurm.sbatch [CONFIG.yaml] [key=value ...]
#SBATCH --job-name=hgnn-dist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=12:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
config=()
if [[ $# -gt 0 && ${1%%/*} != *=* ]]; then config=("$1") && shift; fi
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=${TORCH_ELASTIC_SHUTDOWN_TIMEOUT:-240} # time for a checkpoint
# This script runs on the first node. The port differs between jobs, which may share that node.
endpoint=$SLURMD_NODENAME:$((20000 + SLURM_JOB_ID % 10000))
exec srun --cpus-per-task "$SLURM_CPUS_PER_TASK" torchrun \
  --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "${WORKERS:-gpu}" --max-restarts "${RESTARTS:-3}" \
  --rdzv-backend c10d --rdzv-endpoint "$endpoint" --rdzv-id "$SLURM_JOB_ID" \
  -m hgnn_dist train "${config[@]}" train.resume=true "output.dir=runs/slurm-$SLURM_JOB_ID" "$@"
