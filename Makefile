# What the tests drive: sshd in namespaces, other shells, sudo, a terminal, a C
# compiler for a build that links libc, ClusterShell to compare node sets with, and MPI
# with its compilers, programs, debuggers and Slurm, and Prometheus to compare metrics with.
TEST_PACKAGES = openssh-server openssh-client iproute2 util-linux procps clustershell \
	tcsh zsh fish busybox-static sudo tmux curl jq git gcc libc6-dev \
	g++ gfortran openmpi-bin libopenmpi-dev hpcc netpipe-openmpi netpipe-mpich2 gdb elfutils \
	slurmctld slurmd slurm-client munge prometheus prometheus-node-exporter $(CONSOLE_PACKAGES) $(BOOT_PACKAGES)
# What drives the page, and an application for it.
CONSOLE_PACKAGES = chromium jupyter-notebook python3-ipykernel
# What builds images, boots guests and serves them, and what stands in for power controllers and Rocky.
BOOT_PACKAGES = mmdebstrap squashfs-tools xz-utils ipxe nfs-ganesha nfs-ganesha-vfs nftables chrony systemd \
	qemu-system-x86 qemu-user-static ipxe-qemu ovmf e2fsprogs libcap2-bin ipmitool openipmi dpkg-dev dnf rpm createrepo-c
SLOW_PACKAGES = $(BOOT_PACKAGES) openssh-client qemu-system-arm qemu-efi-aarch64
BENCH_PACKAGES = $(TEST_PACKAGES) pdsh taktuk rsync time parallel mpich cpio iperf3
RACE_TESTS = ./cluster ./mp/... ./internal/pmi ./internal/fileset
LINTER = github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
NFPM = github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

# make dist packs for each of ARCHES. Every package has the agents for those, and for AGENTS.
ARCHES = amd64 arm64
AGENTS =
DIST = dist
CHECKOUT := $(shell scripts/version)
VERSION = $(word 1,$(CHECKOUT))
STAMP = -X $(CLI).version=$(VERSION) -X $(CLI).commit=$(word 2,$(CHECKOUT))
CLI = github.com/huddle-hpc/huddle/internal/cli

.PHONY: build dist page test test-tools test-build test-slow lint bench soak

build: page
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w $(STAMP)' -o bin/ ./cmd/...

dist: page
	ARCHES='$(ARCHES)' AGENTS='$(AGENTS)' VERSION='$(VERSION)' STAMP='$(STAMP)' NFPM=$(NFPM) scripts/dist '$(DIST)'

page: web/node_modules
	npm --prefix web run -s build

web/node_modules: web/package-lock.json
	@command -v npm >/dev/null || { echo "The console's page needs Node.js and npm: apt-get install npm" >&2; exit 1; }
	npm --prefix web ci
	touch $@

test:
	command -v npm >/dev/null || scripts/install-packages npm
	$(MAKE) -j2 test-tools test-build
	scripts/with-lab test scripts/run-tests
	go list -race -test -export $(RACE_TESTS) >/dev/null
	go test -count=1 -p=1 -vet=off -race $(RACE_TESTS)
# One thread: on two, the race detector's own runtime now and then crashes under testing/synctest.
	go test -count=1 -p=2 -vet=off -race -cpu=1 -skip=PostalOptimum ./internal/deploy ./internal/link ./internal/spool ./internal/swarm ./internal/tree

test-tools:
	scripts/install-packages $(TEST_PACKAGES)
	scripts/install-mpis

# "go list -export" compiles on all cores what "go test -p=1" would compile on one.
test-build: page
	CGO_ENABLED=0 go list -trimpath -test -export ./... >/dev/null

test-slow:
	scripts/install-packages $(SLOW_PACKAGES)
	go test -count=1 -timeout=60m -tags=slow -run='Arm64|Over4GB' -v ./test/boot

lint: web/node_modules
	npm --prefix web run -s lint
	CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath" go run $(LINTER) run

bench:
	command -v npm >/dev/null || scripts/install-packages npm
	scripts/install-packages $(BENCH_PACKAGES)
	$(MAKE) page
	scripts/install-mpis
	scripts/with-lab bench go run ./bench $(ONLY)

soak:
	scripts/install-packages openssh-server openssh-client iproute2 util-linux
	scripts/with-lab soak go run ./bench/soak $(SOAK)
