// Huddle-init is the first process of a node that boots from the head.
package main

import (
	"os"

	"github.com/huddle-hpc/huddle/internal/initrd"
)

func main() { os.Exit(initrd.Main(os.Args)) }
