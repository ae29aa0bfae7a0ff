package files

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/huddle-hpc/huddle/internal/head/console/desk"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

type member struct {
	*testing.T
	home    string
	handler http.Handler
}

func newMember(t *testing.T) member {
	home := filepath.Join(sshtest.Dir(t), "home")
	m := member{t, home, desk.Handler(Routes(desk.New(t.Context(), desk.Settings{Home: home, MostUpload: 1000})))}
	m.must(os.Mkdir(home, 0o755))
	return m
}

func (m member) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m member) at(path string) string { return filepath.Join(m.home, path) }

func (m member) write(path, content string) {
	m.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.at(path)), 0o755))
	m.must(os.WriteFile(m.at(path), []byte(content), 0o644))
}

func (m member) has(path, want string) {
	m.Helper()
	if got, err := os.ReadFile(m.at(path)); err != nil || string(got) != want {
		m.Fatalf("%q holds %q, %v; want %q", path, got, err, want)
	}
}

func (m member) holds(folder string, want ...string) {
	m.Helper()
	var got []string
	m.must(eachIn(m.at(folder), func(e fs.DirEntry) error { got = append(got, e.Name()); return nil }))
	if slices.Sort(got); !slices.Equal(got, want) {
		m.Fatalf("%q holds %q; want %q", folder, got, want)
	}
}

// request takes a route such as "GET file", and a path that more of the query may follow after "&".
func request(route, path string, body io.Reader) *http.Request {
	method, name, _ := strings.Cut(route, " ")
	path, more, _ := strings.Cut(path, "&")
	return httptest.NewRequest(method, "/api/my/"+name+"?path="+url.QueryEscape(path)+"&"+more, body)
}

func (m member) send(status int, r *http.Request) *httptest.ResponseRecorder {
	m.Helper()
	w := httptest.NewRecorder()
	if m.handler.ServeHTTP(w, r); w.Code != status {
		m.Fatalf("%s %s: %d %s; want %d", r.Method, r.URL, w.Code, w.Body, status)
	}
	return w
}

func (m member) call(status int, route, path, body string) string {
	m.Helper()
	return m.send(status, request(route, path, strings.NewReader(body))).Body.String()
}

func get[T any](m member, route, path string) (out T) {
	m.Helper()
	m.must(json.Unmarshal([]byte(m.call(200, route, path, "")), &out))
	return out
}

func (m member) names(path string) (names []string) {
	m.Helper()
	for _, e := range get[listing](m, "GET files", path).Entries {
		names = append(names, e.Name)
	}
	return names
}

func (m member) save(status int, path, text, version string) string {
	m.Helper()
	body, _ := json.Marshal(revision{Text: text, Version: version})
	return m.call(status, "PUT text", path, string(body))
}

func (m member) edit(path, text string) {
	m.Helper()
	m.save(200, path, text, get[loaded](m, "GET text", path).Version)
}

func TestNoRouteLeavesTheHome(t *testing.T) {
	m := newMember(t)
	m.write("../home2/secret", "theirs")
	m.write("mine", "mine")
	for _, route := range Routes(nil) {
		for _, path := range []string{"../home2/secret", "a/../../home2/secret", m.at("../home2/secret"), "..", "/", "a\x00"} {
			m.call(403, strings.Replace(route.Pattern, "/api/my/", "", 1), path+"&replace=true&recursive=true&to=x", "{}")
		}
	}
	m.call(403, "POST rename", "mine&to=../home2/mine", "")
	for _, path := range []string{"", ".", "a/..", m.home} {
		m.call(400, "DELETE file", path+"&recursive=true", "")
	}
	m.holds("../home2", "secret")
	m.has("../home2/secret", "theirs")
	m.holds("", "mine")
}

func TestALinkIsFollowedButNotDeletedThrough(t *testing.T) {
	m := newMember(t)
	m.write("../scratch/result", "42")
	m.must(os.Mkdir(m.at("folder"), 0o755))
	m.must(errors.Join(os.Symlink("../scratch", m.at("scratch")), os.Symlink("../../scratch", m.at("folder/scratch"))))
	if got := m.call(200, "GET file", "scratch/result", ""); got != "42" {
		t.Errorf("got %q", got)
	}
	m.call(200, "DELETE file", "scratch/&recursive=true", "")
	m.call(409, "DELETE file", "folder", "")
	m.call(200, "DELETE file", "folder&recursive=true", "")
	m.holds("")
	m.has("../scratch/result", "42")
}

func TestAnyNameIsSpelledAndReadBack(t *testing.T) {
	m := newMember(t)
	for _, name := range []string{"two\nlines", "<img src=x>", "caf\xe9", "-rf", `a"b\c`, " ", "100%+#?"} {
		m.write(name, name)
		listed := m.names("")[0]
		w := m.send(200, request("GET file", listed, nil))
		if said := w.Header().Get("Content-Disposition"); w.Body.String() != name || !strings.HasPrefix(said, "attachment;") || strings.Contains(said, "\n") {
			t.Errorf("%q came as %q, %q", name, w.Body, said)
		}
		m.call(200, "DELETE file", listed, "")
		m.holds("")
	}
}

func TestListing(t *testing.T) {
	m := newMember(t)
	for i, name := range []string{"run10", "Run2", "run1", ".secret", "zoo/x"} {
		m.write(name, strings.Repeat("x", i+1))
	}
	m.must(errors.Join(os.Symlink("zoo", m.at("way")), os.Symlink("loop", m.at("loop"))))
	for query, want := range map[string]string{
		"":                           "way zoo loop run1 Run2 run10",
		"&hidden=true&limit=3":       "way zoo .secret",
		"&offset=4":                  "Run2 run10",
		"&offset=99":                 "",
		"&match=RUN1":                "run1 run10",
		"&sort=size&descending=true": "zoo way run1 Run2 run10 loop",
	} {
		if got := strings.Join(m.names(query), " "); got != want {
			t.Errorf("%q lists %q; want %q", query, got, want)
		}
	}
	if l := get[listing](m, "GET files", "&limit=3"); l.Total != 6 || l.Hidden != 1 || l.Entries[0].Link != "zoo" || l.Entries[2].Kind != "broken" {
		t.Errorf("got %+v", l)
	}
	m.call(400, "GET files", "&limit=-1", "")
	m.call(404, "GET files", "absent", "")
}

func TestPipesAndDevicesAreNeverOpened(t *testing.T) {
	m := newMember(t)
	m.must(errors.Join(syscall.Mkfifo(m.at("pipe"), 0o644), os.Symlink("pipe", m.at("link"))))
	for _, name := range []string{"pipe", "link"} {
		for _, route := range []string{"GET file", "GET files", "GET text", "PUT text", "PUT file"} {
			m.call(422, route, name+"&replace=true", "{}")
		}
		if e := get[entry](m, "GET entry", name); e.Kind != "special" {
			t.Errorf("got %+v", e)
		}
	}
}

func TestDownloads(t *testing.T) {
	m := newMember(t)
	m.write("out/deep/page.html", "0123456789")
	r := request("GET file", "out/deep/page.html", nil)
	r.Header.Set("Range", "bytes=-3")
	if w := m.send(206, r); w.Body.String() != "789" || w.Header().Get("Content-Type") != "application/octet-stream" {
		t.Errorf("got %q, %v", w.Body, w.Header())
	}

	m.must(errors.Join(syscall.Mkfifo(m.at("out/pipe"), 0o644), os.Symlink("..", m.at("out/up")), os.Symlink("out", m.at("link"))))
	packed := m.call(200, "GET file", "link", "")
	archive, err := zip.NewReader(strings.NewReader(packed), int64(len(packed)))
	m.must(err)
	got := map[string]string{}
	for _, file := range archive.File {
		from, err := file.Open()
		m.must(err)
		content, err := io.ReadAll(from)
		m.must(err)
		got[file.Name] = file.Mode().String()[:1] + string(content)
	}
	want := map[string]string{"link/": "d", "link/deep/": "d", "link/deep/page.html": "-0123456789", "link/up": "L..",
		leftOutName: `-"link/pipe": pipe is a pipe, socket or device, not a file` + "\n"}
	if !maps.Equal(got, want) {
		t.Errorf("the archive holds %q", got)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnUploadIsWholeOrAbsent(t *testing.T) {
	m := newMember(t)
	m.call(200, "PUT file", "data", "first")
	m.must(os.Chmod(m.at("data"), 0o750))
	m.call(409, "PUT file", "data", "second")
	m.call(409, "PUT file", "data&replace=false", "second")
	for _, path := range []string{"data&replace=true", "new"} {
		m.call(413, "PUT file", path, strings.Repeat("x", 1001))
		m.send(413, request("PUT file", path, io.MultiReader(bytes.NewReader(make([]byte, 1001)))))
		m.send(422, request("PUT file", path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))))
	}
	m.has("data", "first")
	m.holds("", "data")

	m.send(409, request("PUT file", "new", readerFunc(func([]byte) (int, error) { m.write("new", "meanwhile"); return 0, io.EOF })))
	m.has("new", "meanwhile")
	m.call(200, "PUT file", "data&replace=true", strings.Repeat("x", 1000))
	if e := get[entry](m, "GET entry", "data"); e.Size != 1000 || e.Mode != "rwxr-x---" {
		t.Errorf("got %+v", e)
	}
	m.call(404, "PUT file", "a/b/c", "deep")
	m.call(200, "PUT file", "a/b/c&parents=true", "deep")
	m.has("a/b/c", "deep")
	m.holds("", "a", "data", "new")
}

func TestARenameReplacesNothing(t *testing.T) {
	m := newMember(t)
	m.write("a", "a")
	m.write("b", "b")
	m.call(200, "POST folder", "c", "")
	m.call(409, "POST folder", "c", "")
	m.call(409, "POST rename", "a&to=b", "")
	m.call(422, "POST rename", "c&to=c/d", "")
	if err := moveByLink(m.at("a"), m.at("b")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	m.call(200, "POST rename", "a&to=c/a", "")
	m.must(errors.Join(moveByLink(m.at("b"), m.at("c/b")), moveByLink(m.at("c"), m.at("d"))))
	m.holds("", "d")
	m.has("d/a", "a")
	m.has("d/b", "b")
}

func TestASaveKeepsTheForm(t *testing.T) {
	m := newMember(t)
	for _, c := range []struct{ stored, text, edited string }{
		{"é\n", "é\n", "é\né\n"},
		{"", "", "é\n"},
		{"\ufeffa\r\nb", "a\nb", "\ufeffa\r\nbé\r\n"},
		{"a\rb\r", "a\nb\n", "a\rb\ré\r"},
		{"a\r\nb\n", "a\r\nb\n", "a\r\nb\né\n"},
		{"a\r\r\n", "a\r\r\n", "a\r\r\né\n"},
		{"\x80\xe9\n", "€é\n", "\x80\xe9\n\xe9\n"},
		{"\x81\n", "\u0081\n", "\x81\n\xe9\n"},
		{"\xff\xfea\x00\r\x00\n\x00", "a\n", "\xff\xfea\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00"},
		{"\xfe\xff\x00a", "a", "\xfe\xff\x00a\x00\xe9\x00\n"},
	} {
		m.write("f", c.stored)
		if got := get[loaded](m, "GET text", "f"); got.Text != c.text {
			t.Errorf("%q reads as %+v", c.stored, got)
		}
		m.edit("f", c.text+"é\n")
		m.has("f", c.edited)
	}
	m.write("f", "\xe9")
	if said := m.save(406, "f", "a\nπ", versionOf([]byte("\xe9"))); !strings.Contains(said, "line 2 has 'π'") {
		t.Error(said)
	}
	m.has("f", "\xe9")
	m.write("f", "\x7fELF\x00")
	m.call(415, "GET text", "f", "")
	m.must(os.Truncate(m.at("f"), 1<<40))
	m.call(413, "GET text", "f", "")
}

func TestASaveNeverOverwritesAChange(t *testing.T) {
	m := newMember(t)
	m.save(200, "f", "one", "")
	m.save(409, "f", "mine", "")
	read := get[loaded](m, "GET text", "f").Version
	when := look(m.at("f")).Modified
	m.write("f", "two")
	m.must(os.Chtimes(m.at("f"), when, when))
	m.save(409, "f", "mine", read)
	m.has("f", "two")
	m.must(os.Remove(m.at("f")))
	m.save(409, "f", "mine", read)
	m.holds("")

	m.write("f", "one")
	var all sync.WaitGroup
	won := make(chan string, 8)
	for i := range cap(won) {
		all.Go(func() {
			w := httptest.NewRecorder()
			m.handler.ServeHTTP(w, request("PUT text", "f", strings.NewReader(fmt.Sprintf(`{"text": "%d", "version": %q}`, i, read))))
			if w.Code == 200 {
				won <- fmt.Sprint(i)
			}
		})
	}
	if all.Wait(); len(won) != 1 {
		t.Fatalf("%d saves of one version succeeded", len(won))
	}
	m.has("f", <-won)
}

func TestASaveCannotOutgrowTheEditor(t *testing.T) {
	m := newMember(t)
	m.write("a", "old")
	m.save(413, "a", strings.Repeat("a", mostText+1), versionOf([]byte("old")))
	m.has("a", "old")
}

func TestASaveKeepsModeAndLinks(t *testing.T) {
	m := newMember(t)
	m.write("script", "a long first text")
	m.must(errors.Join(os.Chmod(m.at("script"), 0o710), os.Symlink("script", m.at("soft"))))
	marked := syscall.Setxattr(m.at("script"), "user.mark", []byte("x"), 0) == nil
	reader, err := os.Open(m.at("script"))
	m.must(err)
	defer reader.Close()
	m.edit("soft", "the second")
	if seen, _ := io.ReadAll(reader); string(seen) != "a long first text" {
		t.Errorf("a reader saw %q", seen)
	}
	m.must(os.Link(m.at("script"), m.at("hard")))
	m.edit("hard", "third")
	m.has("script", "third")
	if e := look(m.at("soft")); e.Link != "script" || e.Mode != "rwx--x---" {
		t.Errorf("got %+v", e)
	}
	if _, err := syscall.Getxattr(m.at("script"), "user.mark", nil); marked && err != nil {
		t.Error("the attribute is gone:", err)
	}
	m.holds(".local/state/huddle/saving")
}

func TestTheKernelDecides(t *testing.T) {
	sshtest.NeedRoot(t)
	const user, other = 60001, 60002
	m := newMember(t)
	for _, name := range []string{"shared", "locked", "../theirs/secret"} {
		m.write(name, "old")
	}
	m.must(errors.Join(os.Chmod(m.at(".."), 0o755), os.Chown(m.home, user, 0), os.Chmod(m.at("../theirs"), 0o700), os.Symlink("../theirs", m.at("link")),
		os.Chown(m.at("shared"), other, 0), os.Chmod(m.at("shared"), 0o666), os.Chown(m.at("locked"), user, 0), os.Chmod(m.at("locked"), 0o444)))
	m.must(syscall.Setresuid(user, user, 0))
	defer func() { m.must(syscall.Setresuid(0, 0, 0)) }()

	m.edit("shared", "new")
	m.has("shared", "new")
	if info, err := os.Stat(m.at("shared")); err != nil || info.Sys().(*syscall.Stat_t).Uid != other {
		t.Error("the file has changed hands", err)
	}
	locked := get[loaded](m, "GET text", "locked")
	m.save(403, "locked", "new", locked.Version)
	m.call(403, "PUT file", "locked&replace=true", "new")
	if m.has("locked", "old"); locked.Writable {
		t.Error("it passes for writable")
	}
	for _, route := range []string{"GET file", "GET text", "PUT file", "DELETE file"} {
		m.call(403, route, "link/secret", "")
	}
	m.call(403, "GET file", "link", "")
	m.call(403, "GET files", "link", "")
}
