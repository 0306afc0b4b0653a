#!/bin/sh
# Installs labeltide from the folder that this script is in: an unpacked tarball or bundle. It needs no network.
# PREFIX is /usr/local for root and ~/.local for others. Only root, or a DESTDIR, gets the service.
set -eu
cd "$(dirname "$0")"
umask 022
root=${DESTDIR:-} system=yes
[ "$(id -u)" = 0 ] || [ -n "$root" ] || system=
if [ $system ]; then prefix=${PREFIX:-/usr/local}; else prefix=${PREFIX:-$HOME/.local}; fi
case $prefix in /usr | /usr/local) ;; *) system= ;; esac

if [ -f SHA256SUMS ] && ! sha256sum --check --quiet SHA256SUMS; then
  echo "The bundle is damaged, and nothing was installed: copy it again." >&2
  exit 1
fi

# A running program keeps the file that it has open.
copy() {
  mkdir -p "$2"
  cp -R --remove-destination "$1/." "$2"
}

native() { [ $system ] && [ -z "$root${PREFIX:-}" ] && [ -f "$1" ] && command -v "$2" >/dev/null; }

if [ $system ]; then libraries=$root/usr/lib/labeltide models=$root/usr/share/labeltide/models; fi
libraries=${libraries:-$root$prefix/lib/labeltide} models=${models:-$root$prefix/share/labeltide/models}
[ ! -d libraries ] || copy libraries "$libraries"
[ ! -d models ] || { copy models "$models" && echo "The models are in $models."; }

if native labeltide.deb dpkg; then
  dpkg --force-confold --install labeltide.deb
elif native labeltide.rpm rpm; then
  rpm --upgrade --replacepkgs labeltide.rpm
else
  copy usr/bin "$root$prefix/bin"
  copy usr/share "$root$prefix/share"
  if [ $system ]; then
    copy usr/lib "$root$prefix/lib"
    [ -e "$root/etc/labeltide/labeltide.toml" ] || copy etc "$root/etc"
    install -d -m 700 "$root/etc/labeltide/credentials"
    sed -i "s|/usr/bin/labeltide|$prefix/bin/labeltide|; s|/usr/share/doc|$prefix/share/doc|" "$root$prefix/lib/systemd/system/labeltide.service"
    [ -n "$root" ] || ./after-install.sh
  fi
  echo "Installed $root$prefix/bin/labeltide."
fi
