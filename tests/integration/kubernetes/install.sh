#!/bin/bash
# A Kubernetes control plane and Helm, from conda-forge.
set -euo pipefail
"$(dirname "$0")/../apt.sh" openssl
[ -x "$TOOLS/kubernetes/bin/helm" ] && [ -x "$TOOLS/kubernetes/bin/kube-apiserver" ] && exit
command -v micromamba >/dev/null || { echo "the kubernetes suite needs micromamba" >&2; exit 1; }
micromamba create --quiet --yes --prefix "$TOOLS/kubernetes" --override-channels --channel conda-forge \
  kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd kubernetes-helm
