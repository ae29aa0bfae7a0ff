package keyring

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// A keyFile is what an IdentityFile turned out to hold.
type keyFile struct {
	path    string
	public  ssh.PublicKey // nil if it is unknown
	plain   ssh.Signer    // the key, if it needs no passphrase
	sealed  []byte        // the file, if it does
	trouble error         // why the file cannot sign

	// These two are guarded by the keyring's turn.
	unsealed ssh.Signer
	refusal  error
}

func readKeyFile(path string) *keyFile {
	f := &keyFile{path: path}
	content, err := os.ReadFile(path)
	if f.public = parsePublic(content); f.public != nil {
		return f // naming a public key picks that key from the agent
	}
	f.public = readPublic(path + ".pub")
	if unread := (*fs.PathError)(nil); errors.As(err, &unread) {
		f.trouble = fmt.Errorf("cannot read %s: %w", path, unread.Err)
		return f
	}
	if exposed(path) {
		f.trouble = fmt.Errorf("%s is ignored because others can read it; run chmod 600 on it", path)
		return f
	}
	f.plain, err = ssh.ParsePrivateKey(content)
	var needsPassphrase *ssh.PassphraseMissingError
	switch {
	case err == nil:
		if _, isCert := f.public.(*ssh.Certificate); !isCert {
			f.public = f.plain.PublicKey()
		}
	case errors.As(err, &needsPassphrase):
		f.sealed = content
		if needsPassphrase.PublicKey != nil {
			f.public = needsPassphrase.PublicKey
		}
	default:
		f.trouble = fmt.Errorf("%w of the kind in %s", ErrUnusable, path)
	}
	return f
}

func (f *keyFile) unusable() bool { return errors.Is(f.trouble, ErrUnusable) }

// exposed is ssh's test for a key that other users may have seen.
func exposed(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() && info.Mode()&0o077 != 0
}

func readPublic(path string) ssh.PublicKey {
	content, _ := os.ReadFile(path)
	return parsePublic(content)
}

func parsePublic(content []byte) ssh.PublicKey {
	key, _, _, _, err := ssh.ParseAuthorizedKey(content)
	if err != nil {
		return nil
	}
	return key
}

// fileSigner signs with the file's key, asking at most tries times for its passphrase.
func (k *Keyring) fileSigner(f *keyFile, tries int) Signer {
	return func(ctx context.Context, algorithm string, data []byte) (*ssh.Signature, error) {
		signer, err := k.open(ctx, f, tries)
		if err != nil {
			return nil, err
		}
		if signer, ok := signer.(ssh.AlgorithmSigner); ok {
			return signer.SignWithAlgorithm(rand.Reader, data, algorithm)
		}
		return signer.Sign(rand.Reader, data)
	}
}

func (k *Keyring) open(ctx context.Context, f *keyFile, tries int) (signer ssh.Signer, err error) {
	if f.sealed == nil {
		return f.plain, f.trouble
	}
	err = fmt.Errorf("%s needs its passphrase; add the key to your agent with ssh-add", f.path)
	if tries == 0 {
		return nil, err
	}
	k.inTurn(ctx, func() {
		question := "Passphrase for " + f.path + ": "
		for try := 0; try < tries && f.unsealed == nil && f.refusal == nil; try++ {
			passphrase := k.ask(ctx, question)
			if passphrase == "" {
				break
			}
			var parseErr error
			f.unsealed, parseErr = ssh.ParsePrivateKeyWithPassphrase(f.sealed, []byte(passphrase))
			if parseErr != nil && !errors.Is(parseErr, x509.IncorrectPasswordError) {
				f.refusal = fmt.Errorf("cannot open %s; add the key to your agent with ssh-add", f.path)
			}
			question = "Wrong passphrase. Try again for " + f.path + ": "
		}
		if f.unsealed == nil && f.refusal == nil && ctx.Err() == nil {
			f.refusal = err
		}
		if signer = f.unsealed; signer != nil || f.refusal != nil {
			err = f.refusal
		}
	})
	return signer, err
}
