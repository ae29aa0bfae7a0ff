package power

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const pinFormat = 1

// pins are the certificates that controllers showed first, in a file for each address.
type pins struct {
	dir string
	// replace accepts whatever is shown now.
	replace bool
}

type pin struct {
	Format int    `json:"format"`
	SHA256 string `json:"sha256"`
}

// A distrust is a reason not to send the password.
type distrust struct{ error }

var errChanged = errors.New("its controller shows another certificate than before, and was sent no password; " +
	"if it was reset or replaced, accept that with huddle-head power trust")

func (p pins) check(address string, chain []*x509.Certificate) error {
	path := filepath.Join(p.dir, url.QueryEscape(address)+".json")
	shown, known := pin{pinFormat, fmt.Sprintf("%x", sha256.Sum256(chain[0].Raw))}, pin{}
	content, err := os.ReadFile(path)
	switch damaged := json.Unmarshal(content, &known) != nil; {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case known.Format > pinFormat:
		return fmt.Errorf("%s is from a newer Huddle", path)
	case known == shown:
		return nil
	case p.replace:
	case damaged:
		return fmt.Errorf("%s is damaged; huddle-head power trust writes it again", path)
	case !vouchedFor(address, chain):
		return errChanged
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	content, _ = json.Marshal(shown)
	return renameio.WriteFile(path, append(content, '\n'), 0o600, renameio.WithTempDir(p.dir))
}

// vouchedFor lets a site that has an authority renew its certificates.
func vouchedFor(address string, chain []*x509.Certificate) bool {
	host, _ := splitAddress(address)
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
