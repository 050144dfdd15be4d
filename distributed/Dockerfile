# One image for the head and every node. From the repository's root:
#   docker build -f distributed/Dockerfile -t REGISTRY/musigain:0.2.0 .
# Untried: it has never been built.
FROM python:3.11-slim

# KubeRay probes a pod's health with wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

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
