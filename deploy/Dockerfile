# From the top of the checkout: docker build --file deploy/Dockerfile --tag aucmon:0.1.0 .
FROM python:3.11-slim-bookworm AS base
# Numba keys its cache by CPU model. Generic kernels serve on whichever machine runs the image.
ENV PATH=/opt/aucmon/venv/bin:$PATH NUMBA_CPU_NAME=generic

FROM base AS build
ARG EXTRAS=avro,msk,oauth,protobuf
COPY pyproject.toml README.md /source/
COPY monitor /source/monitor
RUN python -m venv /opt/aucmon/venv \
    && /opt/aucmon/venv/bin/pip install --no-cache-dir "/source[demo${EXTRAS:+,$EXTRAS}]"
COPY deploy/docker/entrypoint /opt/aucmon/
RUN NUMBA_CACHE_DIR=/opt/aucmon/kernels aucmon compile \
    && chmod -R a+rX /opt/aucmon

FROM base
RUN useradd --uid 10001 --user-group --home-dir /var/lib/aucmon --shell /usr/sbin/nologin aucmon \
    && install --directory --owner 10001 --group 10001 /var/lib/aucmon
# A login shell, which KubeRay before 1.4 starts, sets PATH anew.
RUN echo 'export PATH=/opt/aucmon/venv/bin:$PATH' >/etc/profile.d/aucmon.sh
COPY --from=build /opt/aucmon /opt/aucmon
ENV NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:10001
WORKDIR /var/lib/aucmon
VOLUME /var/lib/aucmon
EXPOSE 8642
ENTRYPOINT ["/opt/aucmon/entrypoint"]
CMD ["run", "--config", "/etc/aucmon/aucmon.yaml"]
