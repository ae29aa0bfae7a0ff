package sshconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/connect"
)

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		"Host n? !n2\n User=\"a b\"\n Port ssh\n HostName %h.lan\nMatch final host *.lan\n ConnectTimeout 1m5",
		"ProxyJump %r@[::1]:2,ssh://u@b\nHost ::1 b\nProxyCommand nc %h %p", "Ciphers ^aes*,-x\nIdentityFile ~/%C ${HOME}\nSendEnv -A* B\nSetEnv A=b",
	} {
		f.Add(seed)
	}
	f.Setenv("PATH", "") // so that no ssh is asked about each unknown keyword
	file := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		if bare := strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(strings.ToLower(text)); strings.Contains(bare, "exec") || strings.Contains(bare, "include") {
			return // these would run programs and read other files
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := Load(connect.Origin{}, file, nil)
		var h *Host
		if err == nil {
			h, err = config.Resolve(t.Context(), n1)
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), file+":") {
				t.Errorf("the error names no line: %v", err)
			}
			return
		}
		for ; h != nil; h = h.Jump {
			if h.HostName == "" || h.User == "" || h.Port < 1 || h.Port > 65535 || h.ConnectTimeout < 0 || h.ConnectionAttempts < 1 || h.Jump != nil && h.ProxyCommand != "" {
				t.Errorf("got %+v", h)
			}
		}
	})
}

func FuzzWords(f *testing.F) {
	f.Add(`/a\ b "c'd" '\\' # e`)
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parseLine("IdentityFile "+text, "")
		if err != nil {
			return
		}
		after, err := parseLine(Anchor("IdentityFile "+text, `/x "y`), "")
		if err != nil || !slices.EqualFunc(before.words, after.words, func(a, b string) bool { return b == a || b == `/x "y/`+a }) {
			t.Errorf("%q became %q, %v", before.words, after.words, err)
		}
	})
}
