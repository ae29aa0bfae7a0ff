// Huddle runs commands on many Linux machines at once. It is also the agent that
// it sends to them.
package main

import (
	"os"

	"github.com/huddle-hpc/huddle/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
