package unwind

import (
	"strings"
	"testing"
)

func TestPlainName(t *testing.T) {
	for name, want := range map[string]string{
		"__halo_MOD_receive":                    "halo::receive",
		"read@@GLIBC_2.2.5":                     "read",
		"A<int (*)()>::f(int (*)(char)) const":  "A<int (*)()>::f",
		"A::operator()(int)":                    "A::operator()",
		"A::operator()":                         "A::operator()",
		"(anonymous namespace)::wait":           "(anonymous namespace)::wait",
		"(anonymous namespace)::wait(unsigned)": "(anonymous namespace)::wait",
	} {
		if got := plainName(name); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

func TestARefusalSaysWhatToChange(t *testing.T) {
	for _, c := range []struct {
		scope  string
		asRoot bool
		want   string
	}{
		{"", false, "another user's"}, {"0", false, "--sudo"}, {"1", false, "sysctl kernel.yama.ptrace_scope=0"},
		{"2", false, "is 2; use --sudo"}, {"3", true, "until the node boots"}, {"1", true, "CAP_SYS_PTRACE"},
	} {
		if got := explainRefusal(c.scope, c.asRoot).Error(); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}
