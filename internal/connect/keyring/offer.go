package keyring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect/knownhosts"
	"github.com/huddle-hpc/huddle/internal/connect/sshconfig"
)

// A Signer signs data with one private key.
type Signer func(ctx context.Context, algorithm string, data []byte) (*ssh.Signature, error)

// A Key is a public key or certificate that can be shown to a server.
type Key struct {
	Public     ssh.PublicKey
	Algorithms []string // of the signatures it may make, best first
	Sign       Signer
}

// An Offer is the keys for one host, in the order to try them.
type Offer struct {
	Keys []Key
	// Troubles say why other keys were left out.
	Troubles []error

	ring      *Keyring
	host      *sshconfig.Host
	files     []*keyFile
	agent     *agentClient
	agentKeys []ssh.PublicKey
	hidden    []*keyFile // old-style files, whose public half is encrypted too
}

// Offer lists the keys for a host. Those that the configuration names come before
// the agent's others, since a server allows only a few tries.
func (k *Keyring) Offer(ctx context.Context, host *sshconfig.Host) (*Offer, error) {
	o := &Offer{ring: k, host: host}
	if !slices.Contains(host.Methods, sshconfig.PublicKey) {
		return o, nil
	}
	if host.AgentSocket != "" {
		var err error
		o.agent = k.agent(host.AgentSocket)
		if o.agentKeys, err = o.agent.list(ctx); err != nil {
			return nil, err
		}
	}
	for _, path := range host.IdentityFiles {
		o.files = append(o.files, once(&k.files, path, readKeyFile))
	}
	for _, path := range host.CertificateFiles {
		o.add(once(&k.publicFiles, path, readPublic))
	}
	var later []*keyFile
	for _, f := range o.files {
		if !o.inAgent(f.public) && (host.DefaultIdentities || f.sealed != nil && o.tries() == 0) {
			later = append(later, f)
		} else {
			o.addFile(f)
		}
	}
	if !host.IdentitiesOnly {
		for _, key := range o.agentKeys {
			o.add(key)
		}
	}
	for _, f := range later {
		o.addFile(f)
	}
	return o, nil
}

// Incomplete reports whether Reveal, or the system's ssh, could sign with more keys.
func (o *Offer) Incomplete() bool {
	return len(o.hidden) > 0 || slices.ContainsFunc(o.files, (*keyFile).unusable)
}

// Reveal adds the keys that cannot even be shown without their passphrase.
func (o *Offer) Reveal(ctx context.Context) {
	for _, f := range o.hidden {
		if signer, err := o.ring.open(ctx, f, o.tries()); err != nil {
			o.Troubles = append(o.Troubles, err)
		} else {
			o.addKey(signer.PublicKey(), o.ring.fileSigner(f, 1))
		}
	}
	o.hidden = nil
}

func (o *Offer) tries() int {
	if !o.ring.CanAsk() {
		return 0
	}
	return o.host.Prompts
}

func (o *Offer) addFile(f *keyFile) {
	switch absentDefault := o.host.DefaultIdentities && errors.Is(f.trouble, fs.ErrNotExist); {
	case f.public == nil && f.sealed != nil:
		o.hidden = append(o.hidden, f)
	case f.public != nil && f.unusable(): // it is shown, and matters only if the server accepts it
	case f.trouble != nil && !absentDefault && !o.inAgent(f.public):
		o.Troubles = append(o.Troubles, f.trouble)
	}
	o.add(f.public)
	if len(o.host.CertificateFiles) == 0 {
		o.add(once(&o.ring.publicFiles, f.path+"-cert.pub", readPublic))
	}
}

// add offers a key or certificate, if there is something that can sign for it.
func (o *Offer) add(public ssh.PublicKey) {
	if public == nil {
		return
	}
	plain := plainKey(public)
	index := slices.IndexFunc(o.files, func(f *keyFile) bool {
		return (f.plain != nil || f.sealed != nil || f.unusable()) && same(plainKey(f.public), plain)
	})
	switch {
	case index >= 0 && o.files[index].plain != nil: // quicker than the agent, which signs one at a time
		o.addKey(public, o.ring.fileSigner(o.files[index], 0))
	case o.inAgent(public):
		o.addKey(public, o.agent.signer(public))
	case o.inAgent(plain):
		o.addKey(public, o.agent.signer(plain))
	case index >= 0:
		o.addKey(public, o.ring.fileSigner(o.files[index], o.tries()))
	}
}

func (o *Offer) addKey(public ssh.PublicKey, sign Signer) {
	if slices.ContainsFunc(o.Keys, func(key Key) bool { return same(key.Public, public) }) {
		return
	}
	key := Key{Public: public, Sign: sign}
	for _, name := range o.host.PubkeyAcceptedAlgorithms {
		if algorithm := SignatureAlgorithm(public, name); algorithm != "" {
			key.Algorithms = append(key.Algorithms, algorithm)
		}
	}
	switch bits := knownhosts.RSASize(plainKey(public)); {
	case key.Algorithms == nil:
		o.Troubles = append(o.Troubles, fmt.Errorf("PubkeyAcceptedAlgorithms rules out your %s key", public.Type()))
	case bits > 0 && bits < o.host.RequiredRSASize:
		o.Troubles = append(o.Troubles, fmt.Errorf("RequiredRSASize rules out your key of %d bits", bits))
	default:
		o.Keys = append(o.Keys, key)
	}
}

// SignatureAlgorithm gives the signature that the key makes under a public key
// algorithm, or "" if that algorithm is for another type of key.
func SignatureAlgorithm(public ssh.PublicKey, name string) string {
	switch keyType := public.Type(); {
	case name == keyType:
		return plainKey(public).Type()
	case keyType == ssh.KeyAlgoRSA && (name == ssh.KeyAlgoRSASHA256 || name == ssh.KeyAlgoRSASHA512):
		return name
	case keyType == ssh.CertAlgoRSAv01 && name == ssh.CertAlgoRSASHA256v01:
		return ssh.KeyAlgoRSASHA256
	case keyType == ssh.CertAlgoRSAv01 && name == ssh.CertAlgoRSASHA512v01:
		return ssh.KeyAlgoRSASHA512
	}
	return ""
}

func (o *Offer) inAgent(public ssh.PublicKey) bool {
	return slices.ContainsFunc(o.agentKeys, func(key ssh.PublicKey) bool { return same(key, public) })
}

func plainKey(public ssh.PublicKey) ssh.PublicKey {
	if cert, ok := public.(*ssh.Certificate); ok {
		return cert.Key
	}
	return public
}

func same(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && a.Type() == b.Type() && bytes.Equal(a.Marshal(), b.Marshal())
}
