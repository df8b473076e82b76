#!/bin/bash
exec "$(dirname "$0")/../apt.sh" prometheus
