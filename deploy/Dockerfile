# From the repository's root:
#   docker build -f deploy/Dockerfile --target service .
#   docker build -f deploy/Dockerfile --target runner --build-arg FAMILY=cuda .
ARG FAMILY=cpu
# Each has a Python 3.11 or later and apt. The tests run in its `python3`.
ARG CUDA_IMAGE=pytorch/pytorch:2.13.0-cuda13.0-cudnn9-devel
ARG ROCM_IMAGE=rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
ARG XPU_IMAGE=intel/pytorch:xpu-2.13.0-ubuntu24.04

FROM ubuntu:24.04 AS cpu

# nvidia-smi must match the host's driver, so the NVIDIA Container Toolkit mounts it.
FROM ${CUDA_IMAGE} AS cuda

FROM ${ROCM_IMAGE} AS rocm
ENV PATH=$PATH:/opt/rocm/bin
RUN command -v amd-smi || command -v rocminfo

FROM ${XPU_IMAGE} AS xpu
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends xpu-smi \
    && rm -rf /var/lib/apt/lists/*

# hadolint ignore=DL3006
FROM ${FAMILY} AS installed
# Ubuntu keeps only the newest version of a package, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bubblewrap build-essential ca-certificates git git-lfs python3-dev python3-pip python3-venv \
    && rm -rf /var/lib/apt/lists/*
ARG TEST_REQUIREMENTS="pytest expecttest hypothesis numpy"
# hadolint ignore=DL3013
RUN python3 -m pip install --no-cache-dir --break-system-packages ${TEST_REQUIREMENTS}

# triage has an environment of its own, so that nothing of ours changes what the tests import.
COPY . /usr/src/triage
RUN python3 -m venv /opt/triage \
    && /opt/triage/bin/pip install --no-cache-dir \
        --constraint /usr/src/triage/requirements.lock '/usr/src/triage[model]' \
    && ln -s /opt/triage/bin/triage /usr/local/bin/triage \
    && useradd --uid 10001 --user-group --create-home triage \
    && install -d -o triage -g triage -m 700 /var/lib/triage
ENV TRIAGE_HOME=/var/lib/triage
USER 10001:10001
WORKDIR /var/lib/triage
ENTRYPOINT ["triage"]

FROM installed AS runner
CMD ["runner"]

FROM installed AS service
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=2m CMD ["python3", "-c", \
    "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz', timeout=8)"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
