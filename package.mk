# Installing and packaging. All of it starts from bin/stage-ARCH, which is also the tarball.
VERSION ?= $(shell sed -n 's/^var Version = "\(.*\)"/\1/p' daemon/daemon.go)
ARCHES  ?= amd64 arm64
NFPM    := $(TOOLS)/nfpm
PUT     := install -D -m 644

.PHONY: install package test-boot
install: stage-$(shell go env GOARCH) ## install into PREFIX: as root with the service, otherwise into ~/.local
	bin/$</install.sh

package: $(ARCHES:%=stage-%) $(NFPM) ## build a .deb, an .rpm and a tarball into dist/, for each of ARCHES
	mkdir -p dist
	set -e; for arch in $(ARCHES); do \
		name=$(CURDIR)/dist/labeltide_$(VERSION)_$$arch; rm -f dist/labeltide_*_$$arch.*; \
		tar --owner 0 --group 0 --transform 's/^\./labeltide/' -czf $$name.tar.gz -C bin/stage-$$arch .; \
		for kind in deb rpm; do \
			(cd bin/stage-$$arch && ARCH=$$arch VERSION=$(VERSION) $(NFPM) package -f $(CURDIR)/systemd/nfpm.yaml -t $$name.$$kind); done; done

# The release that a boot test upgrades from.
RELEASED := 6189900
BOOT     ?= $(CURDIR)/bin/boot

test-boot: $(BOOT)/released.deb ## boot Debian in qemu, and install, upgrade, kill and reboot the service; needs root, debootstrap and qemu-system-x86
	$(MAKE) package ARCHES=amd64
	systemd/boot/run.sh $(BOOT) $< dist/labeltide_$(VERSION)_amd64.deb

$(BOOT)/released.deb: $(NFPM)
	mkdir -p $(BOOT)
	set -e; source=$$(mktemp -d); trap 'rm -rf "$$source"' EXIT; git archive $(RELEASED) | tar -x -C "$$source"; \
		$(MAKE) -C "$$source" package ARCHES=amd64 TOOLS=$(TOOLS); cp "$$source"/dist/*.deb $@

stage-%: build
	rm -rf bin/$@
	GOARCH=$* go build -ldflags '-s -w -X labeltide/daemon.Version=$(VERSION)' -o bin/$@/usr/bin/labeltide ./cmd/labeltide
	install systemd/install.sh systemd/after-install.sh systemd/before-remove.sh bin/$@
	$(PUT) systemd/labeltide.toml -t bin/$@/etc/labeltide
	$(PUT) systemd/*.service -t bin/$@/usr/lib/systemd/system
	$(PUT) systemd/labeltide.sysusers bin/$@/usr/lib/sysusers.d/labeltide.conf
	$(PUT) systemd/monitoring/alerts.yml systemd/monitoring/grafana.json daemon/api/openapi.yaml -t bin/$@/usr/share/labeltide
	$(PUT) README.md CHANGELOG.md LICENSE -t bin/$@/usr/share/doc/labeltide
	$(PUT) daemon/dashboard/assets/lib/LICENSES.txt bin/$@/usr/share/doc/labeltide/LICENSES-dashboard.txt
	$(PUT) docs/*.* -t bin/$@/usr/share/doc/labeltide/docs
	$(PUT) docs/clients/* -t bin/$@/usr/share/doc/labeltide/docs/clients
	$(PUT) docs/guides/* -t bin/$@/usr/share/doc/labeltide/docs/guides
	$(BINARY) completion bash | $(PUT) /dev/stdin bin/$@/usr/share/bash-completion/completions/labeltide
	$(BINARY) completion zsh | $(PUT) /dev/stdin bin/$@/usr/share/zsh/site-functions/_labeltide
	$(BINARY) completion fish | $(PUT) /dev/stdin bin/$@/usr/share/fish/vendor_completions.d/labeltide.fish
	chmod -R go+rX bin/$@

$(NFPM):
	GOBIN=$(TOOLS) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
