package demo

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/huddle-hpc/huddle/internal/deploy"
	"github.com/huddle-hpc/huddle/internal/head/applied"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/nodeset"
)

// MaxLocal is the most virtual nodes that one demo has.
const MaxLocal = 200

const localFile = "demo-local.yaml"

const localCluster = `# Virtual nodes on this machine, for trying the console.
version: 1
name: demo
include: [` + localFile + `]

monitor:
  every: 2s
  listen: none

roles:
  compute: {}
`

// Local prepares this process to serve a console on virtual nodes, and returns where it keeps
// its things. Root becomes nobody for good, since no work in the console is done as root.
func Local(folder string, nodes int, say func(string)) (p paths.Paths, err error) {
	huddle, err := deploy.FindProgram("")
	if err != nil {
		return p, err
	}
	if os.Geteuid() == 0 {
		if err := becomeNobody(cmp.Or(folder, Folder+"-local"), huddle); err != nil {
			return p, err
		}
		folder = ""
		say("the console never works as root, so this demo runs as nobody, with the home " + os.Getenv("HOME"))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return p, err
	}
	p = paths.In(cmp.Or(folder, filepath.Join(home, ".local/state/huddle/demo")))
	if err := refuseIfServed(p); err != nil {
		return p, err
	}
	machines := fmt.Appendf(nil, "nodes:\n  n[1-%d]: {role: compute}\nconsole:\n  listen: 127.0.0.1:%d\n", nodes, freePort())
	if err := writeFiles(p.Config, []byte(localCluster), localFile, machines); err != nil {
		return p, err
	}
	change, err := applied.Store{Paths: p, Note: say}.Propose(nodeset.Set{})
	if err != nil {
		return p, err
	}
	return p, change.Commit()
}

// freePort prefers the usual two, since a browser keeps unsaved text by port. Zero is any.
func freePort() int {
	const usual = 9874
	for _, port := range []int{usual, usual + 1} {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return 0
		}
		listener.Close()
	}
	return usual
}

func becomeNobody(folder, huddle string) error {
	const nobody = 65534
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	// Root's own programs often lie where nobody else can look.
	bin, home := filepath.Join(folder, "bin"), filepath.Join(folder, "home")
	entries, _ := os.ReadDir(folder) // there may be none yet
	if info, err := os.Lstat(home); len(entries) > 0 && (err != nil || info.Sys().(*syscall.Stat_t).Uid != nobody) {
		return fmt.Errorf("%s is not empty, nor a demo's of this kind: give --dir a new folder", folder)
	}
	syscall.Umask(0o022)
	program, err := os.ReadFile(huddle)
	if err := errors.Join(err, os.MkdirAll(folder, 0o755), os.MkdirAll(home, 0o700), os.Lchown(home, nobody, nobody)); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(bin, 0o755), renameio.WriteFile(filepath.Join(bin, "huddle"), program, 0o755)); err != nil {
		return err
	}
	kept := map[string]string{"HOME": home, "USER": "nobody", "LOGNAME": "nobody", "SHELL": cmp.Or(os.Getenv("SHELL"), "/bin/sh"),
		"PATH": bin + ":" + os.Getenv("PATH"), "LANG": cmp.Or(os.Getenv("LANG"), "C.UTF-8")}
	os.Clearenv()
	for name, value := range kept {
		os.Setenv(name, value)
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody)); err != nil {
		return fmt.Errorf("cannot become nobody: %w; start the demo as an ordinary user", err)
	}
	if err := os.Chdir(home); err != nil {
		return fmt.Errorf("%w, as the user nobody: give --dir a folder that all can reach", err)
	}
	return nil
}
