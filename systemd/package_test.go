// Package systemd_test checks what `make package` has built.
package systemd_test

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Each script runs in an empty folder that any user can enter. It stops at the first command that fails.
func TestToolPackages(t *testing.T) {
	if os.Getenv("LABELTIDE_TEST_TOOLS") == "" {
		t.Skip("it needs more than Go: run make test-operator")
	}
	const unpack = `tar -xzf "$CLONE"/dist/labeltide_*_$ARCH.tar.gz; `
	for name, script := range map[string]string{
		"the deb and the rpm have the same files, and keep a changed config": `
			dpkg-deb --raw-extract "$CLONE"/dist/labeltide_*_$ARCH.deb deb
			grep -qx /etc/labeltide/labeltide.toml deb/DEBIAN/conffiles
			rpm -qp --qf '[%{FILENAMES} %{FILEFLAGS:fflags}\n]' "$CLONE"/dist/labeltide_*_$ARCH.rpm >listed
			grep -qx '/etc/labeltide/labeltide.toml cn' listed
			for file in $(cd deb; find etc usr -type f ! -name _labeltide); do grep -q "^/$file " listed; done
			echo great | deb/usr/bin/labeltide classify --config deb/etc/labeltide/labeltide.toml - | grep -q '"label":"positive"'
			bash -n deb/usr/share/bash-completion/completions/labeltide`,
		"each setting in the config works without its comment sign": unpack + `
			sed -E '/^#(labelled|encoder|llm) /d; s/^#([a-z])/\1/' labeltide/etc/labeltide/labeltide.toml >c.toml
			echo refund | labeltide/usr/bin/labeltide classify --config c.toml - | grep -q '"label":"billing"'`,
		"the units are valid and hardened": unpack + `
			sed "s|/usr/bin/labeltide|$PWD/labeltide&|" labeltide/usr/lib/systemd/system/labeltide.service >labeltide.service
			cp labeltide/usr/lib/systemd/system/labeltide-gpu.service .
			systemd-analyze verify ./*.service 2>&1 | tee verified; test ! -s verified
			systemd-analyze security --offline=true --threshold=25 ./labeltide.service | tail -1
			mkdir -p root/etc; systemd-sysusers --root "$PWD/root" "$PWD/labeltide/usr/lib/sysusers.d/labeltide.conf"
			grep -q ^labeltide: root/etc/passwd; test "$(grep -cE '^(video|render):.*:labeltide$' root/etc/group)" = 2`,
		"an ordinary user installs the tarball and runs it": unpack + `
			mkdir -m 777 home; as=; [ "$(id -u)" != 0 ] || as='setpriv --reuid 65534 --regid 65534 --clear-groups'
			HOME=$PWD/home $as labeltide/install.sh
			echo great | HOME=$PWD/home $as home/.local/bin/labeltide classify - | grep -q '"label":"positive"'`,
		"an upgrade keeps the config": unpack + `
			export DESTDIR=$PWD/root; labeltide/install.sh; echo '# mine' >>root/etc/labeltide/labeltide.toml; labeltide/install.sh
			grep -q '# mine' root/etc/labeltide/labeltide.toml
			grep -q ^ExecStart=/usr/local/bin/labeltide root/usr/local/lib/systemd/system/labeltide.service`,
		"a bundle brings models and what its libraries need, unless it is damaged": `
			mkdir lib; echo weights >m.gguf
			for name in needed.so.1 unrelated.so ggml-cpu.so cublas.so.12; do cc -shared -xc /dev/null -Wl,-soname,lib$name -o lib/lib$name; done
			cc -shared -xc /dev/null -xnone -Wl,--no-as-needed lib/libneeded.so.1 -o lib/libllama.so
			"$CLONE"/systemd/bundle.sh -a $ARCH -m m.gguf -l lib -c lib b.tar; sha256sum --check b.tar.sha256
			tar -xf b.tar; DESTDIR=$PWD/root labeltide-bundle/install.sh
			test "$(echo $(ls root/usr/lib/labeltide))" = 'libcublas.so.12 libggml-cpu.so libllama.so libneeded.so.1'
			cmp m.gguf root/usr/share/labeltide/models/m.gguf
			echo >>labeltide-bundle/models/m.gguf
			if DESTDIR=$PWD/other labeltide-bundle/install.sh; then exit 1; fi; test ! -e other`,
	} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), "bash", "-exc", `CLONE=$(realpath ..); cd "$(mktemp -d)"; trap 'rm -rf "$PWD"' EXIT; chmod 755 .; `+script)
			cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "ARCH="+runtime.GOARCH), t.Output(), t.Output()
			if err := cmd.Run(); err != nil {
				t.Error(err)
			}
		})
	}
}
