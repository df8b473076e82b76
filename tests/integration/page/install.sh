#!/bin/bash
exec "$(dirname "$0")/../apt.sh" chromium fonts-dejavu-core
