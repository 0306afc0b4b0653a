#!/bin/bash
# Runs at each boot of the machine that run.sh starts. Any command that fails ends the test.
set -Eeuo pipefail
cd /root

say() { echo "boot test: $*"; }

give_up() {
  say "FAILED on line $1: $2"
  journalctl --no-pager -u labeltide -n 40
  systemctl poweroff
}
trap 'give_up $LINENO "$BASH_COMMAND"' ERR

property() { systemctl show --value --property "$1" labeltide; }

# eventually repeats a command for up to two minutes.
eventually() {
  for _ in $(seq 120); do
    "$@" >/dev/null 2>&1 && return
    sleep 1
  done
  "$@"
}

status_has() { [[ $(labeltide status --json | tr -d ' \n') == *"$1"* ]]; }
send_one() { echo "What a wonderful day, number $1" | labeltide send --feed default -; }
has_learned() { eventually status_has "\"learned\":$1,\"true_labels\":1,"; }
restarted_once() { [[ $(property NRestarts) == 1 && $(property ActiveState) == active ]]; }
reload_was_refused() { [[ $(property StatusText) == *nonsense* ]]; }

is_in_group() {
  local id
  id=$(getent group "$1" | cut -d: -f3)
  grep -Eq "^Groups:.*\b$id\b" "/proc/$(property MainPID)/status"
}

install_the_release() {
  dpkg --install released.deb
  systemctl enable --now labeltide
  send_one 1
  echo '{"text": "lovely", "label": "positive"}' | labeltide teach -
  has_learned 1
  say "the release starts, and learns"
}

upgrade() {
  local before
  before=$(property MainPID)
  echo '# mine' >>/etc/labeltide/labeltide.toml
  dpkg --force-confold --install new.deb
  [[ $(property MainPID) != "$before" ]]
  cmp "/proc/$(property MainPID)/exe" /usr/bin/labeltide
  grep -q '# mine' /etc/labeltide/labeltide.toml
  has_learned 1
  say "an upgrade restarts it, and keeps its config and state"
  [[ $(ps -o user:20= -p "$(property MainPID)") == labeltide ]]
  is_in_group video
  is_in_group render
  say "it runs as labeltide, in video and render"
}

reload() {
  local before
  before=$(property MainPID)
  echo '[feeds.second]' >>/etc/labeltide/labeltide.toml
  systemctl reload labeltide
  eventually status_has '"name":"second"'
  echo 'nonsense = 1' >>/etc/labeltide/labeltide.toml
  systemctl reload labeltide
  eventually reload_was_refused
  sed -i /nonsense/d /etc/labeltide/labeltide.toml
  [[ $(property MainPID) == "$before" ]]
  say "a reload adds a feed, and a wrong config leaves it running"
}

kill_it() {
  send_one 2
  systemctl kill --signal KILL labeltide
  eventually restarted_once
  has_learned 2
  say "systemd starts it again after a kill, and nothing is lost"
}

after_the_reboot() {
  systemctl is-active labeltide
  has_learned 3
  say "it starts at boot, with its state"
  echo 'a-token-from-a-credential-0123456789' >/etc/labeltide/credentials/token
  systemctl restart labeltide
  LABELTIDE_TOKEN=$(cat /etc/labeltide/credentials/token) labeltide status
  say "it takes its token from a credential"
  systemctl stop labeltide
  [[ $(property Result) == success ]]
  systemctl start labeltide
  dpkg --purge labeltide
  [[ $(property ActiveState) == inactive && -s /var/lib/labeltide/state.db ]]
  say "removing the package stops it, and leaves its state"
}

install_afresh() {
  rm -r /var/lib/labeltide
  userdel labeltide
  dpkg --install new.deb
  systemctl enable --now labeltide
  send_one 4
  eventually status_has '"learned":1,'
  is_in_group video
  say "the new package also starts on a box that never had it"
}

if [[ -e rebooted ]]; then
  after_the_reboot
  install_afresh
  say passed
  systemctl poweroff
else
  install_the_release
  upgrade
  reload
  kill_it
  send_one 3
  touch rebooted
  systemctl reboot
fi
