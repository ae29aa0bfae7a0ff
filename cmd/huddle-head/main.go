// Huddle-head boots and keeps a cluster from its head node.
package main

import (
	"os"

	"github.com/huddle-hpc/huddle/internal/cli/headcli"
)

func main() { os.Exit(headcli.Main(os.Args[1:])) }
