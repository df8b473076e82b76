#!/bin/bash
# Installs logwatch in both ways that users do. This needs the package index, which the tests cannot reach.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
rm -rf "$TOOLS/packaging"
"$BIN/python" -m build --wheel --outdir "$TOOLS/packaging" "$checkout" >/dev/null
for way in wheel git; do "$BIN/python" -m venv "$TOOLS/packaging/$way"; done
"$TOOLS/packaging/wheel/bin/pip" install --quiet "$TOOLS"/packaging/*.whl
"$TOOLS/packaging/git/bin/pip" install --quiet "git+file://$checkout"
