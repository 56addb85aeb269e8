# The operator:   docker build -f Containerfile -t REGISTRY/compliance-operator:TAG .
# A STIG scanner: docker build -f Containerfile -t REGISTRY/openscap:TAG --target openscap .
#                 with your data stream saved as scap-content/scap-rule.xml
# Behind a proxy that inspects TLS, add `--secret id=ca-bundle,src=FILE`. It stays out of the image.
ARG BASE_IMAGE=docker.io/library/python:3.12.12-slim-trixie
ARG OPENSCAP_BASE_IMAGE=docker.io/library/debian:13.1-slim

FROM ${OPENSCAP_BASE_IMAGE} AS openscap
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        openscap-scanner openscap-common rpm-common \
    && rm -rf /var/lib/apt/lists/*
ARG SCAP_CONTENT=scap-content/scap-rule.xml
COPY ${SCAP_CONTENT} /scap-content/scap-rule.xml
# A file that is no SCAP content fails here, not on every node.
RUN chmod 444 /scap-content/scap-rule.xml && oscap info --profiles /scap-content/scap-rule.xml

# helm and kubectl, from conda-forge, with which `check manifests` renders charts and overlays.
FROM ${BASE_IMAGE} AS renderers
COPY hack/install_tools.py hack/install_renderers.py constraints.txt /usr/src/hack/
RUN --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle SSL_CERT_FILE=/run/secrets/ca-bundle; fi \
    && python3 -m venv /tmp/build/venv \
    && /tmp/build/venv/bin/pip install --quiet --no-cache-dir --disable-pip-version-check \
        --constraint /usr/src/hack/constraints.txt py-rattler \
    && HOME=/tmp/build TMPDIR=/tmp/build /tmp/build/venv/bin/python /usr/src/hack/install_renderers.py /out \
    && rm -rf /tmp/build

# Dependencies have a layer of their own, so that a change to the source rebuilds only the last two stages.
FROM ${BASE_IMAGE} AS dependencies
ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin
# Python's images ship the standard library without .pyc files, and a read-only root cannot add them.
RUN python3 -m compileall -q -x '/(test|tests|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && python3 -m venv /opt/venv
COPY pyproject.toml constraints.txt /usr/src/compliance-operator/
RUN --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi \
    && cd /usr/src/compliance-operator \
    && python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        | pip install --quiet --no-cache-dir --disable-pip-version-check --constraint constraints.txt --requirement /dev/stdin

FROM dependencies AS build
WORKDIR /usr/src/compliance-operator
COPY README.md ./
COPY knowledge knowledge
COPY src src
RUN --mount=type=secret,id=ca-bundle \
    if [ -s /run/secrets/ca-bundle ]; then export PIP_CERT=/run/secrets/ca-bundle; fi \
    && pip install --quiet --no-cache-dir --disable-pip-version-check --no-warn-script-location --no-deps --root /out . \
    && cp /out/opt/venv/bin/compliance-operator /out/compliance-operator \
    && chmod -R a+rX /out

FROM dependencies AS operator
COPY --from=renderers /out/ /usr/local/bin/
COPY --from=build /out /
USER 65532:65532
ENTRYPOINT ["/compliance-operator"]
