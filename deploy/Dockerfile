# One image for all five services. Build it from the repository's root.
FROM python:3.11.13-slim-bookworm

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --uid 10001 --create-home sleepward \
    && install -d -o sleepward -m 700 /data /data/archive

USER 10001
# The container's own network is the boundary; Compose publishes ports only on the host's loopback.
ENV SLEEPWARD_HOME=/data SLEEPWARD_HTTP_HOST=0.0.0.0 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# With an arena for each thread, freed memory piles up night after night.
ENV MALLOC_ARENA_MAX=2
# The root file system is read-only.
ENV MPLCONFIGDIR=/tmp/matplotlib
ENTRYPOINT ["sleepward"]
