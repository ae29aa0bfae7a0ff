package board

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/huddle-hpc/huddle/internal/head/paths"
)

func open(t *testing.T, p paths.Paths) *Board {
	b, err := Open(p)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func TestANewStageHasItsOwnTimeAndTrouble(t *testing.T) {
	b := open(t, paths.In(t.TempDir()))
	var seen []string
	b.Watch(func(node string, r Record) { seen = append(seen, string(b.Get(node).Stage)+":"+r.Trouble) })
	b.Update("n1", func(r *Record) { r.Stage, r.Trouble = Script, "no image" })
	since := b.Get("n1").Since
	if b.Update("n1", func(r *Record) { r.Trouble = "wrong image" }); since.IsZero() || b.Get("n1").Since != since {
		t.Errorf("the time went from %v to %v", since, b.Get("n1").Since)
	}
	b.Update("n1", func(r *Record) { r.Stage = Kernel })
	if got := strings.Join(seen, ","); got != "script:no image,kernel:" {
		t.Error(got)
	}
}

func TestWhatIsSyncedOutlivesServeButIsNotReady(t *testing.T) {
	p := paths.In(t.TempDir())
	b := open(t, p)
	var nodes sync.WaitGroup
	for i := range 50 {
		nodes.Go(func() {
			name := fmt.Sprint("n", i)
			b.Update(name, func(r *Record) { r.Stage, r.Key = Ready, name })
			synced := b.Sync()
			if stored, err := Read(p); synced != nil || err != nil || stored[name].Key != name {
				t.Errorf("%s is stored as %+v: %v, %v", name, stored[name], synced, err)
			}
		})
	}
	nodes.Wait()
	if r := open(t, p).Get("n7"); r.Stage != Lost || r.Key != "n7" {
		t.Errorf("%+v", r)
	}
}

func TestAFileThatCannotBeRead(t *testing.T) {
	for text, want := range map[string]string{`{"Format": 2, "Nodes": []}`: "newer", `{"Format": 1, "No`: "damaged", "": "damaged"} {
		p := paths.Paths{State: t.TempDir()}
		if err := os.WriteFile(p.InState(fileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(p); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestAnErasedBoardHasLostNoNode(t *testing.T) {
	p := paths.In(t.TempDir())
	if err := Erase(p); err != nil {
		t.Fatal(err)
	}
	b := open(t, p)
	b.Update("n1", func(r *Record) { r.Stage = Ready })
	if err := errors.Join(b.Close(), Erase(p)); err != nil {
		t.Fatal(err)
	}
	if r := open(t, p).Get("n1"); r.Stage != Unseen {
		t.Errorf("it is %+v", r)
	}
}
