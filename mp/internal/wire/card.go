package wire

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime"
	"strings"
)

const (
	// version changes with anything that ranks send each other.
	version    = "mp2"
	secretSize = 26 // of rand.Text
	noAddress  = "-"
)

// A Card says where a rank is, and lets its holder in.
type Card struct {
	Node  string // equal for ranks that can share memory
	Cores string // equal for ranks that may use the same cores of one machine
	Group string // equal for ranks to which Yield can hand a core
	Count int    // of those cores

	address         string // for TCP
	socket          string // the name of an abstract Unix socket
	knock, response string // the secrets that the caller and the rank show
}

// NewCard describes this process.
func NewCard() Card {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net") // which bounds abstract sockets
	host, _ := os.Hostname()
	return Card{
		Node: digest(boot, network, host), Cores: digest(boot, affinity()), Group: digest(schedulingGroup(os.DirFS("/"))), Count: runtime.NumCPU(),
		address: noAddress, socket: rand.Text(), knock: rand.Text(), response: rand.Text(),
	}
}

func digest(facts ...any) string {
	sum := fnv.New64a()
	fmt.Fprintln(sum, facts...)
	return fmt.Sprintf("%x", sum.Sum64())
}

// Encode gives the card as one word.
func (c Card) Encode() string {
	return fmt.Sprintf("%s,%s,%s,%s,%d,%s,%s,%s,%s", version, c.Node, c.Cores, c.Group, c.Count, c.address, c.socket, c.knock, c.response)
}

// Decode reads what Encode wrote.
func Decode(word string) (c Card, err error) {
	theirs, rest, _ := strings.Cut(word, ",")
	if theirs != version {
		return c, fmt.Errorf("it speaks %.10q and this rank %q: build both with the same version of mp", theirs, version)
	}
	_, err = fmt.Sscan(strings.ReplaceAll(rest, ",", " "), &c.Node, &c.Cores, &c.Group, &c.Count, &c.address, &c.socket, &c.knock, &c.response)
	if err != nil || len(c.knock) != secretSize || len(c.response) != secretSize {
		return c, errors.New("its address is damaged")
	}
	return c, nil
}
