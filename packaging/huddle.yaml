# For nfpm, which scripts/dist runs beside the trees that it has laid out.
name: huddle
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: The Huddle authors <authors@huddle.invalid>
homepage: https://github.com/huddle-hpc/huddle
license: Apache-2.0
description: |-
  Run commands, copies and MPI programs on many Linux machines
  Huddle reaches nodes over ssh, with nothing installed there. It runs commands,
  copies files, lists processes, and launches and debugs parallel programs.
suggests: [bash-completion, elfutils, gdb]
contents:
  - {src: huddle, dst: /usr, type: tree}
rpm:
  buildhost: huddle
overrides:
  deb:
    recommends: [openssh-client]
  rpm:
    recommends: [openssh-clients]
