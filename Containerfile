# SPDX-License-Identifier: GPL-2.0-only
# perfproof for a host that is not Debian. docs/builds.md says how to use it.
FROM docker.io/library/debian:13
ENV DEBIAN_FRONTEND=noninteractive
RUN apt-get install --update -y --no-install-recommends ca-certificates git make python3
COPY . /perfproof
WORKDIR /perfproof
RUN make .venv/installed
RUN .venv/bin/perfproof doctor --install
CMD ["make", "test-arm64", "test-x86-cet"]
