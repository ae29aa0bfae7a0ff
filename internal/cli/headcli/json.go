package headcli

import (
	"bufio"
	"encoding/json"
)

// printJSON prints one object on one line.
func (a *app) printJSON(object any) {
	a.Console().Out.Print(func(w *bufio.Writer) error { return json.NewEncoder(w).Encode(object) })
}
