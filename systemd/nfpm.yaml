# nfpm runs in the folder that `make stage` fills.
name: labeltide
arch: ${ARCH}
version: ${VERSION}
section: utils
maintainer: The labeltide project
license: MIT
description: Labels text feeds from NATS, and keeps adapting as their language drifts
contents:
  - {src: usr/bin/labeltide, dst: /usr/bin/labeltide}
  - {src: usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: usr/lib/sysusers.d/*, dst: /usr/lib/sysusers.d/}
  - {src: usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: usr/share/doc/labeltide, dst: /usr/share/doc/labeltide, type: tree}
  - {src: usr/share/labeltide, dst: /usr/share/labeltide, type: tree}
  - {src: etc/labeltide/labeltide.toml, dst: /etc/labeltide/labeltide.toml, type: config|noreplace}
  - {dst: /etc/labeltide/credentials, type: dir, file_info: {mode: 0700}}
scripts:
  postinstall: after-install.sh
  preremove: before-remove.sh
