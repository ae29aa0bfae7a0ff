# For nfpm, which scripts/dist runs beside the trees that it has laid out.
name: huddle-head
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: The Huddle authors <authors@huddle.invalid>
homepage: https://github.com/huddle-hpc/huddle
license: Apache-2.0
description: |-
  Boot and keep a Linux cluster from its head node
  From one file, huddle-head boots diskless nodes, watches them, sets up Slurm
  and users, and serves a web console. Installing it starts nothing.
contents:
  - {src: huddle-head, dst: /usr, type: tree}
scripts:
  postinstall: packaging/after-install
  preremove: packaging/before-removal
  postremove: packaging/after-removal
rpm:
  buildhost: huddle
# The head sends huddle to the nodes, so the two must match. What would start a daemon is only suggested.
overrides:
  deb:
    depends: ["huddle (= ${VERSION})"]
    recommends: [ca-certificates, iproute2, ipxe, make, mmdebstrap, nftables, passwd, squashfs-tools, xz-utils]
    suggests: [ipmitool, munge, nfs-kernel-server, qemu-user-static, slurm-client, slurmctld]
  rpm:
    depends: ["huddle = ${VERSION}"]
    recommends: [ca-certificates, iproute, ipxe-bootimgs-aarch64, ipxe-bootimgs-x86, make, nftables, shadow-utils, squashfs-tools, xz]
    suggests: [ipmitool, munge, nfs-utils, slurm, slurm-slurmctld]
