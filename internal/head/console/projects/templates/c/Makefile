# "make" builds the program, here or over ssh. "make run" tries it on two ranks.

# The console runs, debugs and submits this program, with these arguments.
PROGRAM = pi
ARGS = 1000000

# -g -O0 lets the debugger show every line and variable. For speed, change -O0 to -O2.
CC = mpicc
CFLAGS = -g -O0 -Wall

$(PROGRAM): $(wildcard *.c *.h) Makefile
	$(CC) $(CFLAGS) -o $@ $(wildcard *.c) -lm

run: $(PROGRAM)
	huddle mpi -n 2 ./$(PROGRAM) $(ARGS)

clean:
	rm -f $(PROGRAM)

.PHONY: run clean
