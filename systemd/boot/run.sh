#!/bin/sh
# Boots Debian in qemu, without a network, and has guest.sh operate the service there.
# Usage: run.sh FOLDER RELEASED.deb NEW.deb. FOLDER keeps Debian's files for the next run.
set -eu
here=$(dirname "$0")
work=$1
released=$2
new=$3
debian=$work/debian

if [ ! -e "$debian/vmlinuz" ]; then
  rm -rf "$debian"
  debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,udev,procps,linux-image-cloud-amd64 bookworm "$debian"
  rm "$debian"/var/cache/apt/archives/*.deb
fi
install -m 644 "$released" "$debian/root/released.deb"
install -m 644 "$new" "$debian/root/new.deb"
install "$here/guest.sh" "$debian/root/guest.sh"
install -m 644 "$here/boot-test.service" "$debian/etc/systemd/system"

disk=$work/disk.img
trap 'rm -f "$disk"' EXIT
mkfs.ext4 -q -F -d "$debian" "$disk" 6G

# The processor is emulated unless ACCEL=kvm.
timeout 20m qemu-system-x86_64 -accel "${ACCEL:-tcg}" -cpu max -m 2G -nic none -display none -serial "file:$work/console.log" \
  -drive "file=$disk,format=raw,if=virtio" -kernel "$debian/vmlinuz" -initrd "$debian/initrd.img" \
  -append 'root=/dev/vda rw console=ttyS0 quiet systemd.wants=boot-test.service systemd.mask=serial-getty@ttyS0.service'

grep -a 'boot test:' "$work/console.log"
grep -aq 'boot test: passed' "$work/console.log" || {
  echo "The boot test failed: see $work/console.log" >&2
  exit 1
}
