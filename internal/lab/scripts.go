package lab

import (
	"errors"
	"os"
)

// ScriptTools fills a folder with what the command line's test scripts run: the programs
// of a package pattern, and "exits CODE COMMAND...", which succeeds if the command exits so.
func ScriptTools(folder, programs string) error {
	const exits = "#!/bin/sh\nwant=$1; shift; \"$@\"; [ $? = $want ]\n"
	return errors.Join(BuildProgram(programs, folder), os.WriteFile(folder+"/exits", []byte(exits), 0o755))
}
