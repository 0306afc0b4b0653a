#!/bin/sh
# Makes the service's user, and restarts a service that runs. Config and state are left as they are.
set -eu
if command -v systemd-sysusers >/dev/null; then
  systemd-sysusers labeltide.conf
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl try-restart labeltide.service || echo "labeltide did not start again: see journalctl -u labeltide" >&2
  systemctl is-enabled --quiet labeltide.service || echo "To start labeltide: systemctl enable --now labeltide"
fi
