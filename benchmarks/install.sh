#!/bin/sh
# Installs the peers: mtail and syslog-ng from Debian, and ripgrep 15, which is faster than Debian's, from conda-forge.
# Needs micromamba, and root if a Debian package is missing. Run it on a test machine: Debian starts both as services.
set -eu
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

if ! command -v mtail >/dev/null || ! command -v syslog-ng >/dev/null; then
    apt-get update
    apt-get install -y --no-install-recommends mtail syslog-ng-core
fi
tests/integration/postgres/install.sh
TOOLS=${TOOLS:-/var/cache/logwatchd-tests} tests/integration/kubernetes/install.sh
tests/integration/apt.sh iproute2 slurmctld slurmd slurm-client munge slurm-wlm-basic-plugins
[ -x .cache/peers/bin/rg ] || micromamba create -y -p "$PWD/.cache/peers" -c conda-forge 'ripgrep=15'
