package transfer

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/huddle-hpc/huddle/internal/address"
	"github.com/huddle-hpc/huddle/internal/fileset"
	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

// ServeGet is the node's side of a get.
func ServeGet(stream *link.Stream) error {
	var start getStart
	if err := stream.RecvJSON(kindStart, &start); err != nil {
		return err
	}
	var paths []string
	for _, pattern := range start.Sources {
		paths = append(paths, expand(string(pattern))...)
	}
	var encoded []byte
	source, err := fileset.Scan(stream.Context(), paths)
	if err == nil {
		encoded, err = source.Encode()
	}
	if err != nil || len(encoded) > maxGetListing {
		return stream.Send(kindTooMuch, nil) // or else the stream has ended
	}
	source.Withdraw = func(int) {} // the root notices by itself
	_, err = stream.Writer(kindListing).Write(encoded)
	holder, t := swarm.NewHolder(source.Pieces, source, nil), tunnel{stream: stream}
	network := swarm.NewNetwork(start.Token)
	defer network.Close()
	var port netip.AddrPort // without one, the tree will do
	if source.Size() >= directSize {
		if own, err := address.Pick(start.Network); err == nil {
			network.Offer(0, holder)
			port, _ = network.Listen(own)
		}
	}
	if err == nil {
		err = stream.SendJSON(kindListed, port)
	}
	for err == nil {
		var m link.Message
		switch m, err = stream.Recv(); {
		case err != nil:
		case m.Kind == kindData:
			t.deliver(m)
		case m.Kind == kindDial:
			err = t.answer(m, holder)
		case m.Kind == kindComplaint:
			err = decode(m, func(c complaint) error { source.Sound(c.Piece); return nil })
		default:
			return stream.SendJSON(kindTally, source.Failures())
		}
	}
	return err
}

// expand reads a path as a pattern unless a file has that very name. One that matches
// nothing is kept, so that it fails by name.
func expand(path string) (matches []string) {
	path = fileset.ExpandHome(path)
	if _, err := os.Lstat(path); err == nil {
		return []string{path}
	}
	// Glob knows neither a shell's [!a], nor the endings that ask for folders.
	pattern := strings.TrimRight(strings.TrimSuffix(path, "/."), "/")
	found, _ := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	for _, match := range found {
		if _, err := os.Lstat(match + path[len(pattern):]); err == nil {
			matches = append(matches, match+path[len(pattern):])
		}
	}
	if matches == nil {
		return []string{path}
	}
	return matches
}
