package farm

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// shellSays runs a task as a node would, in an empty folder that must stay so.
func shellSays(t *testing.T, shell, source, argument string) string {
	t.Helper()
	template, err := ParseTemplate(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	command := template.command(Task{Number: 7, Text: argument})
	cmd := exec.Command(shell, "-c", command.Line)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), command.Variables...)
	out, err := cmd.CombinedOutput()
	if made, _ := os.ReadDir(cmd.Dir); err != nil || len(made) > 0 {
		t.Errorf("%s became %s, which made %v: %v: %s", source, command.Line, made, err, out)
	}
	return string(out)
}

func TestTheArgumentStaysText(t *testing.T) {
	arguments := []string{"plain.txt", "two  words", `it's "so" \ \\ \n`, "$(touch a) `touch b`; touch c & $HOME", "/* ~ {} {#} #\n>d\t\xff", "-n"}
	portable := map[string]string{
		`printf @%s@`:                           "@A@",
		`printf @%s@ {} x{}y`:                   "@A@@xAy@",
		`printf @%s@ '{}' "{}" 'a "{}' "a '{}"`: `@A@@A@@a "A@@a 'A@`,
		`printf @%s@ \'{}\" "\"{}" \{} '${}'`:   `@'A"@@"A@@{}@@$A@`,
		`printf @%s@ "$(printf %s {} '{}')"`:    "@AA@",
		"printf @%s@ \"`printf %s {}`\"":        "@A@",
		`printf @%s@ "${unset:-{}}" ${#}`:       "@A@@0@",
		"# it's {}\nprintf @%s@ {} # it's":      "@A@",
		`f() { printf @%s@ {}; }; (f x)`:        "@A@",
		`printf @%s@ "$HUDDLE_ARG"`:             "@A@",
		`printf @%s@ $(({#} << 1)) {}`:          "@14@@A@",

		`sh -c 'printf @%s@ {} "{}"'`:                     "@A@@A@",
		`env /bin/sh -ec "printf @%s@ {} '{}' \"{}\""`:    "@A@@A@@A@",
		`sh -c 'printf @%s@ "$1"' - {}; printf @%s@ {}`:   "@A@@A@",
		`sh -c 'sh -c "printf @%s@ {}"'`:                  "@A@",
		`sh -c "printf @%s@ $(echo b) {}"`:                "@b@@A@",
		`bash -euo pipefail -c -- 'printf @%s@ {}'`:       "@A@",
		`printf @%s@ eval {} bash script -c {}`:           "@eval@@A@@bash@@script@@-c@@A@",
		`if X=1 eval 'printf @%s@ {}'; then :; fi`:        "@A@",
		`env -i sh -c 'echo {}' 2>&- || printf @%s@ {}`:   "@A@",
		`trap 'printf @%s@ {}' EXIT; printf @%s@ trap {}`: "@trap@@A@@A@",
		`trap -- "printf @%s@ '{}'" EXIT`:                 "@A@",
		`SHELL=sh; "$SHELL" -c 'printf @%s@ {}'`:          "@A@",
		`case x in x) eval printf @%s@ {};; esac`:         "@A@",
		`eval printf @%s@ {} '{}'; printf @%s@ {}`:        "@A@@A@@A@",
	}
	for _, argument := range arguments {
		check := func(shell, source, want string) {
			if got, want := shellSays(t, shell, source, argument), strings.ReplaceAll(want, "A", argument); got != want {
				t.Errorf("%s: %s\n got %q\nwant %q", shell, source, got, want)
			}
		}
		for source, want := range portable {
			check("sh", source, want)
			check("bash", source, want)
		}
		check("bash", `printf @%s@ $'\'{}\t'; cat <<<{}`, "@'A\t@A\n")
	}
}

func TestPartsOfAPath(t *testing.T) {
	for argument, want := range map[string]string{
		"a/b c.tar.gz": "a/b c.tar|b c.tar.gz|a|b c.tar|7|",
		"a.d/../.rc":   "a.d/../.rc|.rc|a.d/..|.rc|7|",
		"/top/":        "/top/|top|/|top|7|",
		"x.y":          "x|x.y|.|x|7|",
	} {
		if got := shellSays(t, "sh", "printf '%s|' {.} {/} {//} {/.} {#}", argument); got != want {
			t.Errorf("%s: got %q, want %q", argument, got, want)
		}
	}
}

func TestTemplatesThatAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		" ":                    "empty",
		"echo '{}":             "not closed",
		"echo $(cat {}":        "not closed",
		"date;":                "has no {}",
		"date # today":         "has no {}",
		"cat <<END\n{}\nEND":   "here-document",
		`sh -c "$(echo {})"`:   "a shell will run",
		"sh -c \"`echo {}`\"x": "a shell will run",
	} {
		if _, err := ParseTemplate(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
	for _, source := range []string{"echo $(({} + 1))", "bash -c 'echo $((2 * ({})))'", "(({} > 1))"} {
		template, err := ParseTemplate(source)
		if err != nil || template.check(Task{Text: "-12"}) != nil || template.check(Task{Text: "a[1]"}) == nil {
			t.Errorf("%s must take only numbers: %v", source, err)
		}
	}
}
