package sshconfig

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/huddle-hpc/huddle/internal/connect/wildcard"
)

// algorithms are those of one kind that the ssh library implements.
type algorithms struct {
	defaults []string // the ones that OpenSSH enables, cheapest first
	weak     []string // used only where the configuration asks for them
}

var (
	keyExchanges = algorithms{
		defaults: []string{
			ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519, "curve25519-sha256@libssh.org",
			ssh.KeyExchangeECDHP256, ssh.KeyExchangeECDHP384, ssh.KeyExchangeECDHP521,
			ssh.KeyExchangeDH14SHA256, ssh.KeyExchangeDHGEXSHA256, ssh.KeyExchangeDH16SHA512,
		},
		weak: ssh.InsecureAlgorithms().KeyExchanges,
	}
	ciphers = algorithms{
		defaults: ssh.SupportedAlgorithms().Ciphers,
		weak:     []string{ssh.InsecureCipherAES128CBC, ssh.InsecureCipherTripleDESCBC},
	}
	macs = algorithms{defaults: ssh.SupportedAlgorithms().MACs, weak: ssh.InsecureAlgorithms().MACs}

	signatureAlgorithms = algorithms{
		defaults: []string{
			ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
			ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
		},
		weak: []string{ssh.KeyAlgoRSA},
	}
	keyAlgorithms = algorithms{
		defaults: append([]string{
			ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
			ssh.CertAlgoSKED25519v01, ssh.CertAlgoSKECDSA256v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
		}, signatureAlgorithms.defaults...),
		weak: []string{ssh.CertAlgoRSAv01, ssh.KeyAlgoRSA},
	}
)

// algorithmList reads a list that replaces the defaults or, after +, - or ^,
// adds to them, removes from them or goes before them. Names that the library
// lacks drop out, so the result may be empty.
func algorithmList(kind algorithms) check {
	return converted(func(word string) ([]string, error) {
		patterns := strings.Split(strings.TrimLeft(word, "+-^"), ",")
		switch word[0] {
		case '-':
			return slices.DeleteFunc(slices.Clone(kind.defaults), func(name string) bool {
				return wildcard.MatchList(patterns, name)
			}), nil
		case '+':
			patterns = slices.Concat(kind.defaults, patterns)
		case '^':
			patterns = slices.Concat(patterns, kind.defaults)
		}
		var chosen []string
		for _, pattern := range patterns {
			for _, name := range slices.Concat(kind.defaults, kind.weak) {
				if wildcard.Match(pattern, name) && !slices.Contains(chosen, name) {
					chosen = append(chosen, name)
				}
			}
		}
		return chosen, nil
	})
}
