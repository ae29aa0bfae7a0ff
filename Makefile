# What the tests drive: sshd in namespaces, other shells, sudo, a terminal, a C
# compiler for a build that links libc, ClusterShell to compare node sets with, and MPI
# with its compilers, programs, debuggers and Slurm, and Prometheus to compare metrics with.
TEST_PACKAGES = openssh-server openssh-client iproute2 util-linux procps clustershell \
	tcsh zsh fish busybox-static sudo tmux curl gcc libc6-dev \
	g++ gfortran openmpi-bin libopenmpi-dev hpcc netpipe-openmpi netpipe-mpich2 gdb elfutils \
	slurmctld slurmd slurm-client munge prometheus prometheus-node-exporter $(CONSOLE_PACKAGES) $(BOOT_PACKAGES)
# What builds the page, unless some Node.js is there; what drives it; an application for it.
CONSOLE_PACKAGES = $(if $(shell command -v npm),,npm) chromium jupyter-notebook python3-ipykernel
# What builds images, boots guests and serves them, and what stands in for power controllers and Rocky.
BOOT_PACKAGES = mmdebstrap squashfs-tools xz-utils ipxe nfs-ganesha nfs-ganesha-vfs nftables chrony systemd \
	qemu-system-x86 qemu-user-static ipxe-qemu ovmf e2fsprogs libcap2-bin ipmitool openipmi dpkg-dev dnf rpm createrepo-c
SLOW_PACKAGES = $(BOOT_PACKAGES) openssh-client qemu-system-arm qemu-efi-aarch64
BENCH_PACKAGES = $(TEST_PACKAGES) pdsh taktuk rsync time parallel mpich cpio iperf3
LINTER = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build page test test-slow lint bench soak

build: page
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o bin/ ./cmd/...

page: web/node_modules
	npm --prefix web run -s build
	scripts/carry-sys

web/node_modules: web/package-lock.json
	@command -v npm >/dev/null || { echo "The console's page needs Node.js and npm: apt-get install npm" >&2; exit 1; }
	npm --prefix web ci
	touch $@

test:
	scripts/install-packages $(TEST_PACKAGES)
	$(MAKE) page
	scripts/install-mpis
	scripts/with-lab test go test -count=1 -p=1 -timeout=20m ./...
	go test -count=1 -p=1 -race ./cluster ./mp/... ./internal/pmi ./internal/fileset
# One thread: on two, the race detector's own runtime now and then crashes under testing/synctest.
	go test -count=1 -p=1 -race -cpu=1 -skip=PostalOptimum ./internal/deploy ./internal/link ./internal/spool ./internal/swarm ./internal/tree

test-slow:
	scripts/install-packages $(SLOW_PACKAGES)
	go test -count=1 -timeout=60m -tags=slow -run='Arm64|Over4GB' -v ./test/boot

lint: web/node_modules
	npm --prefix web run -s lint
	go run $(LINTER) run

bench:
	scripts/install-packages $(BENCH_PACKAGES)
	$(MAKE) page
	scripts/install-mpis
	scripts/with-lab bench go run ./bench $(ONLY)

soak:
	scripts/install-packages openssh-server openssh-client iproute2 util-linux
	scripts/with-lab soak go run ./bench/soak $(SOAK)
