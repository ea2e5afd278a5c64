# docker build -t budwood .
# docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/data" budwood demo

# Kernels are compiled into the image for a processor that most machines can stand in for:
# AVX2 on x86-64, and Neon on Arm.
FROM python:3.14-slim AS amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""
FROM python:3.14-slim AS arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

# BuildKit sets this itself; an ARG for it above would empty it.
FROM ${TARGETARCH}
# Nextflow needs ps to follow a task.
RUN apt-get update && apt-get install -y --no-install-recommends procps \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source \
    pip install --no-cache-dir --only-binary :all: "/source[cluster]" \
    && BUDWOOD_CACHE=/tmp/indexes python /source/.ci/every_command.py \
    && rm -rf /tmp/indexes

RUN useradd --create-home budwood && install -d -o budwood /data
USER budwood
WORKDIR /data
ENTRYPOINT ["budwood"]
CMD ["--help"]
