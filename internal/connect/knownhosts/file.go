package knownhosts

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect"
	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// A line's kind is its marker or, if it has none, the type of its key.
const (
	authority = "@cert-authority"
	revoked   = "@revoked"
)

const hashPrefix = "|1|"

var b64 = base64.StdEncoding

// A file is one known_hosts file, indexed.
type file struct {
	path  string
	mu    sync.RWMutex
	stamp string // of what was read
	kinds map[string]*index
}

// An index holds the lines of one kind.
type index struct {
	named    map[string][]*entry
	patterns []*entry
	hashed   []*entry
	lastHit  atomic.Int64 // in hashed
}

type entry struct {
	patterns   []string
	hashed     *hashedName // in place of patterns
	keyType    string
	encodedKey string // parsed only when the name matches
}

// A hashedName may be tried for each of thousands of nodes, so it keeps its keyed hash.
type hashedName struct {
	salt, digest []byte

	mu      sync.Mutex
	mac     hash.Hash
	scratch []byte
}

func (h *hashedName) is(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.mac == nil {
		h.mac = hmac.New(sha1.New, h.salt)
	} else {
		h.mac.Reset()
	}
	h.scratch = append(h.scratch[:0], name...)
	h.mac.Write(h.scratch)
	h.scratch = h.mac.Sum(h.scratch[:0])
	return bytes.Equal(h.scratch, h.digest)
}

// refresh reads the file if it has changed. One that cannot be read is empty, as for ssh.
func (f *file) refresh() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := connect.Stamp(f.path); f.kinds == nil || now != f.stamp {
		f.stamp = now
		f.read("")
	}
}

// read indexes the lines that hold a marker, or all if it is empty.
func (f *file) read(marker string) {
	f.kinds = map[string]*index{}
	content, _ := os.ReadFile(f.path)
	for line := range strings.Lines(string(content)) {
		if strings.Contains(line, marker) {
			f.add(line)
		}
	}
}

// add indexes a line, or skips it if it is malformed.
func (f *file) add(line string) {
	fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || r == '\n' })
	kind := ""
	if len(fields) > 0 && (fields[0] == authority || fields[0] == revoked) {
		kind, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' || fields[1][0] == '@' {
		return
	}
	e := &entry{keyType: keyType(fields[1]), encodedKey: fields[2]}
	if kind == "" {
		kind = e.keyType
	}
	if f.kinds[kind] == nil {
		f.kinds[kind] = &index{named: map[string][]*entry{}}
	}
	f.kinds[kind].add(fields[0], e)
}

func (x *index) add(hosts string, e *entry) {
	if encoded, isHashed := strings.CutPrefix(hosts, hashPrefix); isHashed {
		salt, digest, _ := strings.Cut(encoded, "|")
		e.hashed = new(hashedName)
		e.hashed.salt, _ = b64.DecodeString(salt)
		e.hashed.digest, _ = b64.DecodeString(digest)
		x.hashed = append(x.hashed, e)
		return
	}
	e.patterns = strings.Split(strings.ToLower(hosts), ",")
	if !wildcard.Literal(e.patterns) {
		x.patterns = append(x.patterns, e)
		return
	}
	for _, name := range e.patterns {
		x.named[name] = append(x.named[name], e)
	}
}

// has reports whether a line of that kind gives name the key, or any key if it is nil.
func (f *file) has(kind, name string, key ssh.PublicKey) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	x := f.kinds[kind]
	if x == nil {
		return false
	}
	wanted := ""
	if key != nil {
		wanted = b64.EncodeToString(key.Marshal())
	}
	fits := func(e *entry) bool {
		return (key == nil || e.encodedKey == wanted) && e.covers(name) && e.valid()
	}
	return slices.ContainsFunc(x.named[name], fits) || slices.ContainsFunc(x.patterns, fits) || x.searchHashed(fits)
}

// searchHashed works outwards from the last hit. Salted names cannot be indexed,
// but nodes tend to be reached in the order in which they were recorded.
func (x *index) searchHashed(fits func(*entry) bool) bool {
	count, start := len(x.hashed), int(x.lastHit.Load())
	for step := range count {
		offset := (step + 1) / 2
		if step%2 == 0 {
			offset = count - offset
		}
		if i := (start + offset) % count; fits(x.hashed[i]) {
			x.lastHit.Store(int64(i))
			return true
		}
	}
	return false
}

func (e *entry) covers(name string) bool {
	if e.hashed != nil {
		return e.hashed.is(name)
	}
	return wildcard.MatchList(e.patterns, name)
}

func (e *entry) valid() bool {
	blob, err := b64.DecodeString(e.encodedKey)
	if err != nil {
		return false
	}
	key, err := ssh.ParsePublicKey(blob)
	return err == nil && key.Type() == e.keyType
}

func hashName(salt []byte, name string) []byte {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return mac.Sum(nil)
}

// record remembers a key and appends it to the file. As with ssh, a file that
// cannot be written does not stop the login.
func (f *file) record(name string, key ssh.PublicKey, hashed bool) {
	if f.path == os.DevNull {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	rest := " " + string(ssh.MarshalAuthorizedKey(key))
	f.add(name + rest)
	if hashed {
		salt := make([]byte, sha1.Size)
		rand.Read(salt)
		name = fmt.Sprintf("%s%s|%s", hashPrefix, b64.EncodeToString(salt), b64.EncodeToString(hashName(salt, name)))
	}
	current := connect.Stamp(f.path) == f.stamp
	if appendLine(f.path, name+rest) == nil && current {
		f.stamp = connect.Stamp(f.path) // or each new node would have it all read again
	}
}

func appendLine(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer out.Close()
	if info, err := out.Stat(); err == nil && info.Size() > 0 {
		var last [1]byte
		if _, err := out.ReadAt(last[:], info.Size()-1); err != nil || last[0] != '\n' {
			line = "\n" + line
		}
	}
	_, err = out.WriteString(line)
	return err
}
