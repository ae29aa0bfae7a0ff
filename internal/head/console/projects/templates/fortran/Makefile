# "make" builds the program, here or over ssh. "make run" tries it on two ranks.

# The console runs, debugs and submits this program, with these arguments.
PROGRAM = pi
ARGS = 1000000

# -g -O0 lets the debugger show every line and variable. For speed, change -O0 to -O2.
FC = mpifort
FFLAGS = -g -O0 -Wall -fcheck=bounds
# Put a module's file before those that use it.
SOURCES = main.f90

$(PROGRAM): $(SOURCES) Makefile
	$(FC) $(FFLAGS) -o $@ $(SOURCES)

run: $(PROGRAM)
	huddle mpi -n 2 ./$(PROGRAM) $(ARGS)

clean:
	rm -f $(PROGRAM) *.mod

.PHONY: run clean
