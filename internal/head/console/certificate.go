package console

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/selfsigned"
)

const day = 24 * time.Hour

// certificate returns a chain and its key in PEM: the site's, or else one of the head's own making.
func (c *Console) certificate(settings config.Console) ([]byte, error) {
	if settings.Certificate == "" {
		return ownCertificate(c.inState("certificate.pem"), hostNames(settings))
	}
	chain, chainErr := os.ReadFile(settings.Certificate)
	key, keyErr := os.ReadFile(settings.Key)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return nil, err
	} else if _, err := tls.X509KeyPair(chain, key); err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", settings.Certificate, settings.Key, err)
	}
	return slices.Concat(chain, []byte("\n"), key), nil
}

func hostNames(settings config.Console) []string {
	machine, _ := os.Hostname()
	names := []string{machine, "localhost", "127.0.0.1"}
	if at := settings.Listen.Addr(); !at.IsUnspecified() {
		names = append(names, at.WithZone("").String())
	}
	for _, address := range []string{settings.URL, settings.AppsURL} {
		if parsed, err := url.Parse(address); err == nil && address != "" {
			names = append(names, parsed.Hostname())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// ownCertificate keeps one for as long as it serves, since browsers ask again about each new one.
func ownCertificate(path string, names []string) ([]byte, error) {
	text, _ := os.ReadFile(path)
	if kept, err := tls.X509KeyPair(text, text); err == nil && time.Until(kept.Leaf.NotAfter) > 30*day &&
		!slices.ContainsFunc(names, func(name string) bool { return kept.Leaf.VerifyHostname(name) != nil }) {
		return text, nil
	}
	// Apple's systems refuse one that lasts over 825 days.
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "Huddle console"}, NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(820 * day),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	text, err := selfsigned.New(template)
	if err != nil {
		return nil, err
	}
	return text, renameio.WriteFile(path, text, 0o600)
}

// fingerprint is what a browser shows of a certificate that was checked already.
func fingerprint(text []byte) string {
	pair, _ := tls.X509KeyPair(text, text)
	return fmt.Sprintf("SHA-256 %x", sha256.Sum256(pair.Certificate[0]))
}

func shortHash(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }
