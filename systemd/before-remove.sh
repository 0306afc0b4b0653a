#!/bin/sh
# Stops the service on removal, which dpkg calls "remove" and rpm "0", and not on an upgrade. The state stays.
set -eu
if [ -d /run/systemd/system ] && { [ "$1" = remove ] || [ "$1" = 0 ]; }; then
  systemctl disable --now labeltide.service
fi
