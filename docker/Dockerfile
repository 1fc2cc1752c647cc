# From the repository's root, with `cpu` or `cuda` in both places:
#   docker build -f docker/Dockerfile --target cpu -t hgnn-dist:cpu .
FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1
# DGL links to libgomp. KubeRay's probes and the compose file's health check call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 wget \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 hgnn && install -d -o hgnn -g hgnn /shared /data
COPY constraints.txt /src/
WORKDIR /home/hgnn
COPY --chown=hgnn:hgnn configs configs

# torch's default build brings its own CUDA libraries, so the host needs only the driver.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the driver's libraries here, and does not tell the loader.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
# Triton compiles its launchers with the C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --constraint /src/constraints.txt torch
COPY pyproject.toml README.md /src/
COPY configs /src/configs
COPY hgnn_dist /src/hgnn_dist
RUN pip install --constraint /src/constraints.txt /src
USER 1000:1000
CMD ["hgnn-dist", "--help"]

FROM base AS cpu
# uv knows where the build without CUDA is, which is several gigabytes smaller.
RUN pip install uv \
    && uv pip install --system --no-cache --torch-backend cpu --constraint /src/constraints.txt torch \
    && pip uninstall --yes uv
COPY pyproject.toml README.md /src/
COPY configs /src/configs
COPY hgnn_dist /src/hgnn_dist
RUN pip install --constraint /src/constraints.txt /src
USER 1000:1000
CMD ["hgnn-dist", "--help"]
