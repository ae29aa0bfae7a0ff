# What is done in a checkout.
export GOFLAGS="$(go env GOFLAGS) -trimpath" # as for the tests, so that little is compiled
page README
run 'go run' && says_lines 4 '^(n[1-4]): hello from \1$'
unrun 'it is what runs this' 'make test'
unrun 'test/install does it' 'go install'
unrun 'cmd/huddle-head has scripts of the demo' 'huddle-head demo'
page install
unrun 'test/install does it' 'go install' 'make dist'
unrun 'it needs systemd' systemctl
run --version && says static
page architecture
unrun 'this is such a lab' 'up 8' 'lab.sh run' 'lab.sh down'
page tree
unrun 'make dist does the same' GOARCH=arm64
page node-boot
unrun 'make dist does the same' GOARCH=arm64

GOFLAGS+=" -o=$shared/built"
page mp
run 'go build'
page transport
run 'go build'
