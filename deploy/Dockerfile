# From the repository's root: docker build -f deploy/Dockerfile -t gafcast .
# For trained models, add: --build-arg EXTRAS=[torch]; for MSK's IAM, [msk]

FROM python:3.11-slim AS build
ARG EXTRAS=""
ENV PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/gafcast
WORKDIR /source
COPY . .
RUN /opt/gafcast/bin/pip install --constraint constraints.txt ".${EXTRAS}"
RUN NUMBA_CACHE_DIR=/opt/gafcast/compiled /opt/gafcast/bin/python deploy/precompile.py \
    && chmod -R a+rX /opt/gafcast

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home gafcast \
    && install -d -o gafcast -g gafcast -m 0750 /var/lib/gafcast
COPY --from=build /opt/gafcast /opt/gafcast
COPY --chmod=0644 deploy/defaults.toml /opt/gafcast/defaults.toml
COPY --chmod=0755 deploy/entrypoint.sh /opt/gafcast/entrypoint.sh

# Only /tmp and the state folder are written to, so the root file system can be read-only.
ENV PATH=/opt/gafcast/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONUNBUFFERED=1 \
    GAFCAST_DEFAULTS=/opt/gafcast/defaults.toml
USER 10001:10001
VOLUME /var/lib/gafcast
EXPOSE 9480
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:9480/healthz')"]
ENTRYPOINT ["/opt/gafcast/entrypoint.sh"]
CMD ["run"]
