# "make" builds the program, here or over ssh. "make run" tries it on two ranks.

# The console runs, debugs and submits this program, with these arguments.
PROGRAM = pi
ARGS = 1000000

GO = $(or $(shell command -v go),/usr/local/go/bin/go)

# -N -l lets the debugger show every line and variable. For speed, take them out.
BUILDFLAGS = -gcflags='-N -l'

# Without cgo, the program needs no library on the nodes. Go itself knows what has changed.
$(PROGRAM):
	CGO_ENABLED=0 $(GO) build $(BUILDFLAGS) -buildvcs=false -o $@ .

run: $(PROGRAM)
	huddle mpi -n 2 ./$(PROGRAM) $(ARGS)

clean:
	rm -f $(PROGRAM)

.PHONY: $(PROGRAM) run clean
