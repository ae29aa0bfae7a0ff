package mp

import (
	"fmt"
	"unsafe"

	"github.com/huddle-hpc/huddle/mp/internal/wire"
)

// A kind says what a frame is. Those up to lastWithBody are followed by size bytes.
type kind uint8

const (
	eagerFrame    kind = iota + 1 // a whole message, paid for with credit
	dataFrame                     // the bytes that an accept, a get or an add asked for
	putFrame                      // bytes for the window comm, at the offset extra
	addFrame                      // a number to add there
	brokenFrame                   // why the collectives of comm fail, from number extra on
	presentFrame                  // answers a roll call: frames sent (extra) and heard (comm); if tag is 1, all are stuck
	farewellFrame                 // the last frame; with a body, the job failed because of the rank tag
	offerFrame                    // a message whose bytes wait with the sender
	acceptFrame                   // send the bytes of offer id in a data frame
	shareFrame                    // write their first part with this grant
	pushedFrame                   // the first part is in place
	pulledFrame                   // the second part has been read
	refuseFrame                   // they are not wanted
	withdrawFrame                 // the sender would like offer id refused
	getFrame                      // send size bytes of the window comm, from the offset extra
	nudgeFrame                    // a round at the board has ended
	rollFrame                     // see deadlock.go
	creditFrame                   // only returns credit
	returnedFrame                 // the rank's function has returned; if tag is 1, it has handlers that still run

	lastWithBody = farewellFrame
)

// A header starts each frame. It is sent as it lies in memory.
type header struct {
	kind    kind
	element element
	call    callKind // zero outside collectives
	op      Op
	tag     int32 // or a collective's root
	comm    uint64
	size    uint64     // in bytes
	extra   uint64     // a collective's length in elements, or which Handler or Window it is on
	source  wire.Grant // see direct.go
	id      uint32     // pairs a frame with its answer
	credit  uint32     // returned to the reader of this header
}

const headerSize = int(unsafe.Sizeof(header{}))

func (h *header) bytes() []byte { return (*[headerSize]byte)(unsafe.Pointer(h))[:] }

func (h *header) bodySize() int {
	if h.kind > lastWithBody {
		return 0
	}
	return int(h.size)
}

// selects reports whether a receive with this header takes the message.
// A collective takes whatever comes next from another, so that it can tell if that is wrong.
func (h *header) selects(message *header) bool {
	if h.call != 0 || message.call != 0 {
		return h.comm == message.comm && h.call != 0 && message.call != 0
	}
	return h.comm == message.comm && (h.tag == message.tag || h.tag == AnyTag)
}

func (h *header) sameCall(other *header) bool {
	return h.call == other.call && h.element == other.element && h.op == other.op && h.tag == other.tag && h.extra == other.extra
}

func (h *header) describeCall() string {
	text := h.call.String()
	if h.element != 0 {
		text += fmt.Sprintf(" of %d %v", h.extra, h.element)
	} else if h.call == drainCall || h.call == closeCall {
		text += fmt.Sprintf(" on number %d", h.extra)
	}
	if h.op != 0 {
		text += " with " + h.op.String()
	}
	if h.tag != noRoot {
		text += fmt.Sprintf(" at root %d", h.tag)
	}
	return text
}

// replyBit marks the id of a data frame that answers the reader's request, and is not the writer's offer.
const replyBit = 1 << 31
