// Package board records how far each node has got in booting, across restarts of the head.
// Only serve writes it. An update is in memory at once and on disk soon, or when Sync returns.
package board

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"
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
	Trouble string `json:",omitempty"`
	// Stopped and StoppedBy are the Stage and Trouble of the try before this, if that never got ready.
	Stopped   Stage  `json:",omitempty"`
	StoppedBy string `json:",omitempty"`
	// Image, Version and Settings are what it was admitted with.
	Image    string `json:",omitempty"`
	Version  int    `json:",omitempty"`
	Settings string `json:",omitempty"`
	// Key identifies the boot that was admitted, and Finished says that it may ask no more.
	Key      string `json:",omitempty"`
	Finished bool   `json:",omitempty"`
	// Stale says why a running node does not have what was applied, and Reboot what waits for a reboot.
	Stale  string   `json:",omitempty"`
	Reboot []string `json:",omitempty"`
}

// A Board is safe for concurrent use.
type Board struct {
	path string

	mu        sync.Mutex
	records   map[string]Record
	updates   int
	stored    int // how many of them are on disk
	followers []func(node string, old, now Record)
	soon      *time.Timer // nil unless a write is due
	closed    bool

	writing sync.Mutex
}

// Get returns a node's record.
func (b *Board) Get(node string) Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.records[node]
}

// All returns every record.
func (b *Board) All() map[string]Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.records)
}

// Update changes a node's record, which is stored soon. A new stage sets Since, and
// clears the Trouble of the last. change runs under the board's lock.
func (b *Board) Update(node string, change func(*Record)) {
	b.mu.Lock()
	old := b.records[node]
	now := old
	now.Reboot = slices.Clone(old.Reboot)
	change(&now)
	if now.Stage != old.Stage {
		now.Since = time.Now()
		if now.Trouble == old.Trouble {
			now.Trouble = ""
		}
	}
	var followers []func(string, Record, Record)
	if !reflect.DeepEqual(old, now) {
		b.records[node], followers = now, b.followers
		b.updates++
		b.storeSoon()
	}
	b.mu.Unlock()
	for _, changed := range followers {
		changed(node, old, now)
	}
}

// Follow has changed called, without the lock, after each update that changed anything.
func (b *Board) Follow(changed func(node string, old, now Record)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.followers = append(b.followers, changed)
}

// Watch has changed called, without the lock, after each update of a node's stage.
func (b *Board) Watch(changed func(node string, record Record)) {
	b.Follow(func(node string, old, now Record) {
		if now.Stage != old.Stage {
			changed(node, now)
		}
	})
}
