#!/bin/bash
# Installs or upgrades logwatch from this checkout, and starts logwatchd.service. The config and the state are kept.
# PYTHON names the interpreter, and EXTRAS the optional parts: EXTRAS=postgres.
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-/usr/bin/python3}
prefix=/opt/logwatchd

fail() { echo "install: $*" >&2; exit 1; }
[ "$(id -u)" = 0 ] || fail "this needs root"
[ -d /run/systemd/system ] || fail "systemd is not running on this machine"
"$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
  fail "$python is not Python 3.11 or newer with venv (Debian: python3-venv); name another with PYTHON="

"$python" -m venv "$prefix"
"$prefix/bin/pip" install --quiet "$here/..${EXTRAS:+[$EXTRAS]}"
mkdir -p /usr/local/bin /etc/logwatchd/policies
ln -sf "$prefix/bin/logwatch" /usr/local/bin/logwatch
[ -e /etc/logwatchd/config.yaml ] || install -m 644 "$here/config.yaml" /etc/logwatchd/
# A daemon that is running stays up if the new one could not start.
"$prefix/bin/logwatch" check -c /etc/logwatchd/config.yaml >/dev/null

install -m 644 "$here/logwatchd.service" /etc/systemd/system/
systemctl daemon-reload
systemctl enable --quiet logwatchd
systemctl restart logwatchd || fail "logwatchd did not start: see journalctl -u logwatchd"
echo "logwatchd is running. Its config is /etc/logwatchd/config.yaml"
