// Package knownhosts decides, as ssh does, whether a server's key is to be trusted.
//
// A Store reads a file again only if it has changed, and is safe for concurrent use.
// Malformed lines are skipped. Nobody is ever asked: an unknown key is refused unless
// StrictHostKeyChecking says to accept it. Errors give the fix.
package knownhosts

import (
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

var (
	// ErrUnknown refuses a host that is not on record.
	ErrUnknown = errors.New("unknown host key")
	// ErrNoPrincipals refuses a certificate that older versions of ssh accept.
	ErrNoPrincipals = errors.New("a host certificate that names no host")
)

// A Store holds the files read so far. Its zero value is ready for use.
type Store struct {
	files       sync.Map   // path → *file
	learning    sync.Mutex // two first logins to one host must agree on its key
	revocations revocations
}

// A Record is what the files say about one host.
type Record struct {
	store *Store
	host  *sshconfig.Host
	files []*file
	name  string // the host name or its alias
	// names are what lines are looked up by. A key on record for the bare name is
	// good on any port that has none of its own.
	names []string
}

// Lookup gives the record of a host.
func (s *Store) Lookup(host *sshconfig.Host) *Record {
	r := s.newRecord(host)
	for _, path := range slices.Concat(host.UserKnownHostsFiles, host.GlobalKnownHostsFiles) {
		stored, _ := s.files.LoadOrStore(path, &file{path: path})
		f := stored.(*file)
		f.refresh()
		r.files = append(r.files, f)
	}
	return r
}

func (s *Store) newRecord(host *sshconfig.Host) *Record {
	r := &Record{store: s, host: host, name: host.HostName}
	if host.HostKeyAlias != "" {
		r.name = host.HostKeyAlias
	} else if host.Port != 22 {
		r.names = []string{fmt.Sprintf("[%s]:%d", r.name, host.Port)}
	}
	r.names = append(r.names, r.name)
	return r
}

// Algorithms lists the allowed host key algorithms with those on record first,
// so that a server with several keys shows one that can be checked.
func (r *Record) Algorithms() []string {
	rest := slices.Clone(r.host.HostKeyAlgorithms)
	var first []string
	promote := func(wanted func(algorithm string) bool) {
		rest = slices.DeleteFunc(rest, func(algorithm string) bool {
			if !wanted(algorithm) {
				return false
			}
			first = append(first, algorithm)
			return true
		})
	}
	if slices.ContainsFunc(r.names, func(name string) bool { return r.find(authority, name, nil) != nil }) {
		promote(isCertificate)
	}
	// Every server has an Ed25519 key if it ever had one, so a hit ends the search.
	settled := false
	for _, name := range r.names {
		promote(func(algorithm string) bool {
			known := !settled && !isCertificate(algorithm) && r.find(keyType(algorithm), name, nil) != nil
			settled = settled || known && algorithm == ssh.KeyAlgoED25519
			return known
		})
	}
	promote(func(algorithm string) bool { return !isCertificate(algorithm) })
	return append(first, rest...)
}

// Check fails unless the key may be used. The key is suspect if it contradicts
// the record and StrictHostKeyChecking is off; then no password may be sent.
func (r *Record) Check(key ssh.PublicKey) (suspect bool, err error) {
	cert, _ := key.(*ssh.Certificate)
	keys := []ssh.PublicKey{key}
	if cert != nil {
		key = cert.Key
		keys = append(keys, key, cert.SignatureKey)
	}
	for _, name := range r.names {
		for _, key := range keys {
			if f := r.find(revoked, name, key); f != nil {
				return false, fmt.Errorf("the host key is revoked in %s; give the node a new key", f.path)
			}
		}
	}
	if bits := RSASize(key); bits > 0 && bits < r.host.RequiredRSASize {
		return false, fmt.Errorf("the host's RSA key has %d bits, but RequiredRSASize is %d", bits, r.host.RequiredRSASize)
	}
	var certErr error
	if cert != nil && slices.ContainsFunc(r.names, func(name string) bool { return r.find(authority, name, cert.SignatureKey) != nil }) {
		if certErr = r.checkCertificate(cert); certErr == nil {
			return false, nil
		}
	}
	// The key inside a certificate may be on record in its own right.
	if suspect, err = r.checkPlain(key); err != nil && certErr != nil {
		err = certErr
	}
	return suspect, err
}

func (r *Record) checkPlain(key ssh.PublicKey) (suspect bool, err error) {
	if !slices.ContainsFunc(r.host.HostKeyAlgorithms, func(algorithm string) bool { return keyType(algorithm) == key.Type() }) {
		return false, fmt.Errorf("HostKeyAlgorithms does not allow a plain %s host key", key.Type())
	}
	if r.find(key.Type(), r.names[0], key) != nil {
		return false, nil
	}
	policy := r.host.StrictHostKeyChecking
	learns := policy == "accept-new" || policy == "no"
	if learns {
		r.store.learning.Lock()
		defer r.store.learning.Unlock()
	}
	other := r.findAnyKey(r.names[0])
	switch {
	case other == nil && r.find(key.Type(), r.name, key) != nil, r.find(key.Type(), r.names[0], key) != nil:
		return false, nil
	case other != nil && policy == "no":
		return true, nil
	case other != nil:
		return false, fmt.Errorf("the host key has changed, so this may be another machine; if it was reinstalled, run: ssh-keygen -f '%s' -R '%s'", other.path, r.names[0])
	case !learns:
		return false, ErrUnknown
	case len(r.host.UserKnownHostsFiles) == 0:
		return false, errors.New("unknown host key, and no UserKnownHostsFile to record it in")
	}
	if !strings.ContainsAny(r.name, "*?!,#@| ") { // these would make the line mean something else
		r.files[0].record(r.names[0], key, r.host.HashKnownHosts)
	}
	return false, nil
}

func (r *Record) checkCertificate(cert *ssh.Certificate) error {
	principal := slices.IndexFunc(cert.ValidPrincipals, func(pattern string) bool { return wildcard.Match(pattern, r.name) })
	switch {
	case cert.CertType != ssh.HostCert:
		return errors.New("the host's certificate is a user certificate; sign it again with ssh-keygen -h")
	case !slices.Contains(r.host.CASignatureAlgorithms, cert.Signature.Format):
		return fmt.Errorf("the host's certificate is signed with %s, which CASignatureAlgorithms does not allow", cert.Signature.Format)
	case len(cert.ValidPrincipals) == 0:
		return ErrNoPrincipals
	case principal < 0:
		return errors.New("the host's certificate is for other names; sign it again with this one among its principals")
	}
	if err := new(ssh.CertChecker).CheckCert(cert.ValidPrincipals[principal], cert); err != nil {
		return fmt.Errorf("the host's certificate is not valid: %s", strings.TrimPrefix(err.Error(), "ssh: "))
	}
	return nil
}

// find gives the first file in which a line of that kind gives name the key.
func (r *Record) find(kind, name string, key ssh.PublicKey) *file {
	for _, f := range r.files {
		if f.has(kind, name, key) {
			return f
		}
	}
	return nil
}

func (r *Record) findAnyKey(name string) *file {
	for _, kind := range ssh.SupportedAlgorithms().PublicKeyAuths {
		if f := r.find(keyType(kind), name, nil); f != nil {
			return f
		}
	}
	return nil
}

func isCertificate(algorithm string) bool { return strings.Contains(algorithm, "-cert-") }

// keyType gives the type of key that a plain algorithm uses.
func keyType(algorithm string) string {
	if algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512 {
		return ssh.KeyAlgoRSA
	}
	return algorithm
}

// RSASize gives the bits in a plain RSA key, and zero for any other key.
func RSASize(key ssh.PublicKey) int {
	if plain, ok := key.(ssh.CryptoPublicKey); ok {
		if key, ok := plain.CryptoPublicKey().(*rsa.PublicKey); ok {
			return key.N.BitLen()
		}
	}
	return 0
}
