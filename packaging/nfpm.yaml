# scripts/build-packages sets the variables, and runs nfpm in the repository's root.
name: rackwake
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: net
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |-
  Netboots a list of machines into a Kubernetes cluster
  Rackwake answers DHCP, TFTP and HTTP, installs Fedora CoreOS on each machine
  once, and hands out the join token. Installing it starts no server.

contents:
  - {src: "${STAGE}/rackwake", dst: /usr/bin/rackwake, expand: true, file_info: {mode: 0755}}
  - {src: packaging/rackwake.service, dst: /usr/lib/systemd/system/rackwake.service, file_info: {mode: 0644}}
  - {dst: /etc/rackwake, type: dir}
  - {src: packaging/rackwake.env, dst: /etc/rackwake/rackwake.env, type: config|noreplace, file_info: {mode: 0644}}
  - {src: internal/cli/completion/rackwake.bash, dst: /usr/share/bash-completion/completions/rackwake, file_info: {mode: 0644}}
  - {src: internal/cli/completion/rackwake.fish, dst: /usr/share/fish/vendor_completions.d/rackwake.fish, file_info: {mode: 0644}}
  - {src: internal/cli/completion/rackwake.zsh, dst: /usr/share/zsh/vendor-completions/_rackwake, packager: deb, file_info: {mode: 0644}}
  - {src: internal/cli/completion/rackwake.zsh, dst: /usr/share/zsh/site-functions/_rackwake, packager: rpm, file_info: {mode: 0644}}
  - {dst: /usr/share/doc/rackwake, type: dir}
  - {dst: /usr/share/doc/rackwake/docs, type: dir}
  - {src: README.md, dst: /usr/share/doc/rackwake/README.md, file_info: {mode: 0644}}
  - {src: docs/*, dst: /usr/share/doc/rackwake/docs/, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/rackwake/copyright, packager: deb, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/rackwake/LICENSE, type: license, packager: rpm, file_info: {mode: 0644}}

scripts:
  postinstall: packaging/after-install
  preremove: packaging/before-remove
  postremove: packaging/after-remove

overrides:
  deb:
    depends: [passwd]
    recommends: [ipxe, ca-certificates]
  rpm:
    depends: [shadow-utils]
    recommends: [ipxe-bootimgs-x86, ipxe-bootimgs-aarch64, ca-certificates]

rpm:
  # Otherwise it names the machine that built it.
  buildhost: localhost
