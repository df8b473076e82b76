#!/bin/bash
# No registry is needed: the base image is a Debian tree, and the build takes its packages from a folder of wheels.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../../.." && pwd)
"$checkout/tests/integration/apt.sh" buildah podman crun debootstrap python3
mkdir -p "$TOOLS/image" && cd "$TOOLS/image"
if [ ! -e base.done ]; then
  rm -rf base
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' | sort -u | head -1)
  unshare --mount debootstrap --variant=minbase --include=python3-venv bookworm base "$mirror" >/dev/null
  rm -rf base/var/cache/apt/archives base/var/lib/apt/lists base/usr/share/{doc,locale,man}
  touch base.done
fi
if ! cmp -s "$checkout/pyproject.toml" wheels.done; then
  # Debian's Python is the base image's too.
  "$BIN/pip" --python /usr/bin/python3 wheel --quiet --wheel-dir wheels hatchling "${checkout}[kubernetes,postgres]"
  rm wheels/logwatchd-*
  cp "$checkout/pyproject.toml" wheels.done
fi
