// Package apps reaches a member's interactive jobs, such as Jupyter, for that member's browser.
//
// Each job has a key and a token of its own, in a folder that only its owner can enter. The
// application and the desk both prove that they have the key, so another user of the node can
// neither use the port nor pass for the application. The desk adds the token to each request.
// All is in the home, so a desk that starts later carries on.
package apps

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	_ "embed"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/config"
	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/head/console/selfsigned"
)

// certified is the name in every job's certificate.
const certified = "huddle-application"

var (
	//go:embed start.sh
	start string
	//go:embed jupyter.sh
	jupyter string
)

// A Launch is what a job needs to be reached.
type Launch struct {
	// Script is for bash, and needs the variables Env.
	Script string
	Env    []string
}

// Prepare makes the secrets of one job. The job itself stores them, so one that never starts leaves nothing.
func Prepare(d *desk.Desk, a config.Application) (Launch, error) {
	key, err := newKey()
	if a.Interactive == config.Jupyter {
		a.Script += "\n" + jupyter
	}
	// In a subshell, exec and trap leave the clearing up alone.
	return Launch{start + "(\n" + a.Script + "\n)",
		[]string{"HUDDLE_APPS=" + d.InState("apps"), "HUDDLE_APP_PEM=" + string(key), "HUDDLE_APP_TOKEN=" + rand.Text()}}, err
}

// newKey returns a key with its certificate, which is its own authority.
func newKey() ([]byte, error) {
	return selfsigned.New(&x509.Certificate{Subject: pkix.Name{CommonName: certified}, DNSNames: []string{certified}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(10, 0, 0)})
}
