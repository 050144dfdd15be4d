# One image for the head and every node. From the repository's root:
#   docker build -f distributed/Dockerfile -t REGISTRY/musigain:0.3.0 .
# Untried: it has never been built.
FROM python:3.11-slim

# Triton needs a C compiler. `ray up` copies files with rsync, and its head reaches the other nodes by
# ssh. KubeRay probes a pod's health with wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

# Without these, NVIDIA's container runtime shows no GPU and mounts no driver.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Torch's build on PyPI brings CUDA and Triton, and also runs where there is no GPU.
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY labels labels
COPY musigain musigain
COPY distributed distributed
COPY jobs jobs
RUN pip install --no-cache-dir --constraint constraints.txt .

RUN useradd --create-home ray
USER ray
WORKDIR /home/ray
