package report

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/nodeset"
)

// PrintCopyJSON prints one object for a node's copy.
func (c *Console) PrintCopyJSON(result cluster.Result) {
	type failure struct {
		Path  string `json:"path"`
		Cause string `json:"error"`
	}
	copied := result.Copied
	record := struct {
		Node      string        `json:"node"`
		State     cluster.State `json:"state"`
		Error     *string       `json:"error"`
		Seconds   float64       `json:"seconds"`
		Written   int           `json:"written"`
		Unchanged int           `json:"unchanged"`
		Failed    int           `json:"failed"`
		Bytes     int64         `json:"bytes"`
		Failures  []failure     `json:"failures"`
	}{result.Node, result.State, nil, seconds(result), copied.Written, copied.Unchanged, copied.Failed, copied.Bytes, []failure{}}
	if result.Err != nil {
		record.Error = new(result.Err.Error())
	}
	for _, each := range copied.Failures {
		record.Failures = append(record.Failures, failure(each))
	}
	text, _ := json.Marshal(record)
	c.Out.Printf("%s", text)
}

// SummarizeCopy names each file that failed, with its nodes folded, and then does
// as Summarize does.
func (c *Console) SummarizeCopy(results []cluster.Result) {
	var files tally
	var all cluster.Copied
	for _, result := range results {
		copied := result.Copied
		all.Written, all.Unchanged, all.Bytes = all.Written+copied.Written, all.Unchanged+copied.Unchanged, all.Bytes+copied.Bytes
		for _, failure := range copied.Failures {
			files.add(failure.Path+": "+failure.Cause, result.Node)
		}
		if unnamed := copied.Failed - len(copied.Failures); unnamed > 0 {
			files.add(fmt.Sprintf("%d more files were not copied", unnamed), result.Node)
		}
	}
	for _, key := range files.keys {
		c.Note("%s: failed: %s", nodeset.Of(files.nodes[key]...), OneLine(key))
	}
	c.ListCauses(slices.DeleteFunc(slices.Clone(results), func(r cluster.Result) bool { return r.State == cluster.Failed && r.Copied.Failed > 0 }))
	if c.Err.terminal {
		c.Note("%d files written, %d unchanged, %s received", all.Written, all.Unchanged, byteSize(float64(all.Bytes)))
		c.countStates(results)
	}
}
