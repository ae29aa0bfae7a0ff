// Package keys holds the head's private keys, which are made at first use. Each but munge's is an
// Ed25519 key in OpenSSH's format. All are in a folder for root alone, and never replaced.
package keys

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/stored"
)

// Keys are the head's.
type Keys struct {
	// Authority signs nodes' host keys, and Login logs in to them as root. Both are in
	// the form of authorized_keys, with no line end.
	Authority, Login string
	// LoginFile is the private half of Login, for ssh.
	LoginFile string
	// HeadKey is for boot.Line, and Boot is its private half.
	HeadKey string
	Boot    ed25519.PrivateKey
	// Munge is what Slurm's machines know each other by, and MungeFile holds it.
	Munge     []byte
	MungeFile string

	authority ssh.Signer
}

// Open reads the keys, or makes them. Several processes may do so at once.
func Open(p paths.Paths) (*Keys, error) {
	dir := p.InState("keys")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := stored.Lock(context.Background(), dir) // it is held only for a moment
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	k := &Keys{LoginFile: filepath.Join(dir, "login")}
	var login ssh.Signer
	if _, k.authority, err = readOrMake(folder, "authority"); err != nil {
		return nil, err
	}
	if _, login, err = readOrMake(folder, "login"); err != nil {
		return nil, err
	}
	if k.Boot, _, err = readOrMake(folder, "boot"); err != nil {
		return nil, err
	}
	k.Authority, k.Login = oneLine(k.authority.PublicKey()), oneLine(login.PublicKey())
	k.HeadKey = boot.KeyName(k.Boot.Public().(ed25519.PublicKey))
	return k, k.readOrMakeMunge(folder)
}

func (k *Keys) readOrMakeMunge(folder *os.File) (err error) {
	k.MungeFile = filepath.Join(folder.Name(), "munge")
	if k.Munge, err = os.ReadFile(k.MungeFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	k.Munge = []byte(rand.Text() + rand.Text())
	return errors.Join(renameio.WriteFile(k.MungeFile, k.Munge, 0o600, renameio.WithTempDir(folder.Name())), folder.Sync())
}

func oneLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func readOrMake(folder *os.File, name string) (ed25519.PrivateKey, ssh.Signer, error) {
	path := filepath.Join(folder.Name(), name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		var block *pem.Block
		_, key, _ := ed25519.GenerateKey(nil) // it never fails
		if block, err = ssh.MarshalPrivateKey(key, "huddle "+name); err == nil {
			text = pem.EncodeToMemory(block)
			err = errors.Join(renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(folder.Name())), folder.Sync())
		}
	}
	if err != nil {
		return nil, nil, err
	}
	parsed, err := ssh.ParseRawPrivateKey(text)
	key, fits := parsed.(*ed25519.PrivateKey)
	if err != nil || !fits {
		return nil, nil, fmt.Errorf("%s is not an Ed25519 key without a passphrase; restore it, or remove it and reboot all nodes", path)
	}
	signer, err := ssh.NewSignerFromKey(key)
	return *key, signer, err
}

// SignHost returns the certificate file for a host's key. It has no dates, since a
// node may have no clock and runs for as long as it likes.
func (k *Keys) SignHost(key ed25519.PublicKey, id string, names []string) ([]byte, error) {
	if len(names) == 0 {
		return nil, errors.New("a certificate with no names would hold for every host")
	}
	public, err := ssh.NewPublicKey(key)
	if err != nil {
		return nil, err
	}
	certificate := &ssh.Certificate{
		Key: public, CertType: ssh.HostCert, KeyId: id,
		ValidPrincipals: names, ValidBefore: ssh.CertTimeInfinity,
	}
	if err := certificate.SignCert(rand.Reader, k.authority); err != nil {
		return nil, err
	}
	return ssh.MarshalAuthorizedKey(certificate), nil
}
