#!/bin/bash
exec "$(dirname "$0")/../apt.sh" postgresql pgbouncer nftables faketime
