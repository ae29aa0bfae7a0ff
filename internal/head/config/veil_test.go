package config

import (
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/yamlfile"
)

func TestAVeilHidesSecretsHoweverTheyAreWritten(t *testing.T) {
	for _, text := range []string{
		"notify: {webhook: https://h/SECRET, mail: SHOWN}",
		"é: SHOWN (hidden-1)\nalarms: {é: {\"webhook\": \"https://h/\\x53 SECRET\"}}",
		"notify:\n  webhook:\n    'SECRET''s\n\n    SECRET' # SHOWN",
		"notify: # SHOWN\n#  webhook: 'https://h/SECRET'",
		"x-a: &a !!str SECRET\nnotify: {webhook: *a, mail: SHOWN}",
		"files:\n  /a:\n    content: >- # SHOWN\n      SECRET\n\n        # SECRET SHOW\n    secret: yes\n  /b: {content: SHOWN}",
		"files:\n  /a:\n    secret: true\n    content: SECRET\n      SECRET\n# SHOWN",
		"x-a: &a {content: SECRET}\nx-b: &b {secret: true}\nfiles: {/a: {<<: [*a, *b]}} # SHOWN",
		"defaults: {files: {/a: {secret: true}}}\nnodes: {n1: {files: {/a: {content: SECRET}}}} # SHOWN",
		"defaults: {files: {/a: {secret: true, template: a}}, vars: {SHOWN: SECRET}}",
	} {
		for _, text := range []string{text, yamlfile.ByteOrder + strings.ReplaceAll(text, "\n", "\r\n")} {
			veil := NewVeil(inMemory(text))
			hidden, err := veil.Hide([]byte(text))
			if err != nil || strings.Contains(hidden, "SECRET") || strings.Count(hidden, "SHOWN") != strings.Count(text, "SHOWN") ||
				strings.Count(hidden, "\n") != strings.Count(text, "\n") {
				t.Errorf("%q became %q, %v", text, hidden, err)
			}
			if restored, err := veil.Restore(hidden, []byte(text)); err != nil || string(restored) != text {
				t.Errorf("%q came back as %q, %v", text, restored, err)
			}
		}
	}
}

// BenchmarkVeil is the console's first reading of a file that is served.
func BenchmarkVeil(b *testing.B) {
	source := manyNodes(2000)
	served, err := source.Load()
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		seen, _ := source.Documents()
		if _, err := NewVeil(seen, served.Source).Hide(seen.Files["cluster.yaml"]); err != nil {
			b.Fatal(err)
		}
	}
}
