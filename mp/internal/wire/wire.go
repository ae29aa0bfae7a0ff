// Package wire joins the ranks of a job by ordered streams of bytes: through shared
// memory within a node, and over TCP between nodes.
//
// A Link never blocks, and is kept from Go's poller, so that the goroutine which waits
// for a message can fetch it itself. A Poller sleeps until some link needs attention.
// Links are made by a Port, only with those who hold its Card, which is a secret of the
// job. Nothing is encrypted. No file is ever made, so none can be left behind.
package wire

// Unit is the size that no element exceeds. Shared memory cuts a body only at its multiples.
const Unit = 16

// A Link is one end of a stream. It is for one goroutine at a time.
type Link interface {
	// Write takes as much of head and then body as fits now, and says how much that was.
	// A head has at most 64 bytes.
	Write(head, body []byte) int
	// Read returns the next bytes, if any have come: either at the start of room, or in
	// memory of the link's own. The caller must Release them before it reads on.
	Read(room []byte) []byte
	Release()
	// Err says why nothing more will come, once Read has returned all that did.
	Err() error
	// Shared reports whether the link is memory, which the Poller notices only after Doze.
	Shared() bool
	// Doze asks for the Poller to be woken by new bytes or, if writing, by room for more.
	// What came earlier may not wake it. Rouse takes that back.
	Doze(writing bool)
	Rouse()
	// Bed is Doze for a thread that waits for this shared link alone.
	Bed() Bed
	// Heed must be called when the Poller names the link.
	Heed()
	// Check looks for a peer that has gone silent. It is called about once a second.
	Check()
	// Grant returns 0 unless the two processes can copy straight between their memories.
	Grant(bytes []byte) Grant
	// Pull and Push use a grant of the peer's, and report whether they could.
	Pull(buf []byte, from Grant) bool
	Push(data []byte, to Grant) bool
	// Revoke ends all grants made so far, and returns once the peer is out of this one's memory.
	Revoke()
	Close()

	base() *socket
}
