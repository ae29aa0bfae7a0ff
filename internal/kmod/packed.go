package kmod

import (
	"encoding/json"
	"fmt"
)

// Where things are in an initrd. Each module and each piece of firmware is one zstd frame
// of its own, so that a node unpacks only the few that it uses.
const (
	IndexPath   = "drivers/index.json"
	ModuleDir   = "drivers/modules/"
	FirmwareDir = "drivers/firmware/"
)

// version is that of this layout. Images keep their drivers for longer than a head keeps its huddle-init.
const version = 1

type stored struct {
	Version int
	*Index
}

// Encode returns the content of IndexPath.
func (ix *Index) Encode() ([]byte, error) { return json.Marshal(stored{version, ix}) }

func decode(data []byte) (*Index, error) {
	s := stored{Index: &Index{}}
	err := json.Unmarshal(data, &s)
	if s.Version > version {
		return nil, fmt.Errorf("the image's drivers are packed in format %d, and this huddle-init knows only %d: upgrade it on the head", s.Version, version)
	}
	return s.Index, err
}
