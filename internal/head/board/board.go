// Package board records how far each node has got in booting, across restarts of the head.
package board

import (
	"errors"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

// A Stage is the last thing that the head saw a node do.
type Stage string

// The stages, in order.
const (
	Unseen   Stage = ""
	Address  Stage = "dhcp"     // it was given its address
	Loader   Stage = "loader"   // it fetched iPXE
	Script   Stage = "script"   // iPXE fetched its script
	Kernel   Stage = "kernel"   // it fetched the kernel and the initrd
	Image    Stage = "image"    // the initrd was admitted, and is getting the image
	Starting Stage = "starting" // the system is starting
	Ready    Stage = "ready"    // the head is logged in to it now
	Lost     Stage = "lost"     // it was ready
)

// A Record is what is known of one node's latest boot.
type Record struct {
	Stage Stage
	Since time.Time
	// Trouble says why it has stopped.
	Trouble string
	// Image, Version and Settings are what it was admitted with.
	Image    string
	Version  int
	Settings string
	// Key identifies the boot that was admitted.
	Key string
	// Stale says why a running node does not have what was applied, and Reboot what waits for a reboot.
	Stale  string
	Reboot []string
}

// A Board is safe for concurrent use.
type Board struct{}

// Open is for serve, which must Close it.
func Open(p paths.Paths) (*Board, error) { return nil, errors.ErrUnsupported }

// Read returns the records as they were last stored, for other processes.
func Read(p paths.Paths) (map[string]Record, error) { return nil, errors.ErrUnsupported }

// Get returns a node's record.
func (b *Board) Get(node string) Record { return Record{} }

// Update changes a node's record, which is stored soon. A new stage sets Since, and
// clears the Trouble of the last.
func (b *Board) Update(node string, change func(*Record)) {}

// Sync returns once all updates so far are stored. Concurrent calls share one write.
func (b *Board) Sync() error { return nil }

// Watch has changed called, without the lock, after each update of a node's stage.
func (b *Board) Watch(changed func(node string, record Record)) {}

// Close stores what is left.
func (b *Board) Close() error { return nil }
