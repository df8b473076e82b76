#!/bin/bash
# The install script runs where there is no package index, so all that it needs is fetched here.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
"$here/../apt.sh" systemd python3-venv procps make
"$here/../slurm/install.sh"
project=$here/../../../pyproject.toml
wheels=$TOOLS/systemd/wheels
cmp -s "$project" "$wheels/pyproject.toml" && exit
/usr/bin/python3 -m venv "$TOOLS/systemd/venv"
"$TOOLS/systemd/venv/bin/pip" wheel --quiet --wheel-dir "$wheels" hatchling "$here/../../.."
rm "$wheels"/logwatchd-*.whl
cp "$project" "$wheels/"
