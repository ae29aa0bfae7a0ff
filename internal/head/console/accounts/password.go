package accounts

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

const leastPassword, mostPassword = 10, 1000

// hashing keeps a flood of sign-ins from taking the head's memory and cores.
var hashing = make(chan struct{}, 1)

// A Hash is a password's, by Argon2id.
type Hash struct {
	Salt   string `json:"salt"`
	Sum    []byte `json:"sum"`
	Passes uint32 `json:"passes"`
	KiB    uint32 `json:"kib"`
}

func newSalt() *Hash { return &Hash{Salt: rand.Text(), Passes: 3, KiB: 19 << 10} }

// NewHash refuses a password that is too short or too long.
func NewHash(password string) (*Hash, error) {
	if length := utf8.RuneCountInString(password); length < leastPassword || length > mostPassword {
		return nil, fmt.Errorf("a password must have %d to %d characters", leastPassword, mostPassword)
	}
	h := newSalt()
	h.Sum = h.of(password)
	return h, nil
}

// Matches takes as long for no hash as for one, so that time does not tell which accounts there are.
func (h *Hash) Matches(password string) bool {
	if h == nil {
		h = newSalt()
	}
	return subtle.ConstantTimeCompare(h.of(password), h.Sum) == 1
}

func (h *Hash) of(password string) []byte {
	hashing <- struct{}{}
	defer func() { <-hashing }()
	// Keyboards differ in how they send an accent.
	return argon2.IDKey([]byte(norm.NFKC.String(password)), []byte(h.Salt), max(1, h.Passes), h.KiB, 1, 32)
}
