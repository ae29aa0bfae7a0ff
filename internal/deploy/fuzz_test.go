package deploy

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/connect"
)

// A talker is a node that says its text whatever it is told, and the source of its agent.
type talker struct {
	deadProcess
	says   io.Reader
	copies int
}

type talkingLogin struct {
	connect.Login
	*talker
}

func (l talkingLogin) Start(context.Context, string) (connect.Process, error) { return l.talker, nil }
func (talkingLogin) Close()                                                   {}

func (n *talker) Stdout() io.Reader                              { return n.says }
func (*talker) Describe(context.Context, string) (Binary, error) { return Binary{}, nil }
func (*talker) Turn(context.Context, Need) (*Offer, error)       { return nil, nil }
func (n *talker) Copy(context.Context, string, io.Writer) error  { n.copies++; return nil }

func FuzzOnlyAGreetingStartsALink(f *testing.F) {
	greeting := fmt.Sprintf("%s agent %d 100\n", marker, Protocol)
	f.Add("Welcome\n" + marker + " system Linux x86_64\n" + marker + " missing\n" + marker + " want send\n" + greeting + "frames")
	f.Add(strings.Repeat(marker+" want fetch\n"+marker+" fetched whole\n", 20))
	f.Add(marker + " starting\nnot found")
	f.Fuzz(func(t *testing.T, text string) {
		told, input := io.Pipe()
		defer input.Close()
		go func() { _, _ = io.Copy(io.Discard, told) }()
		node := &talker{deadProcess: deadProcess{input: input}, says: strings.NewReader(text)}
		agent, err := Start(t.Context(), talkingLogin{talker: node}, connect.Target{}, node, node)
		if node.copies > maxWants {
			t.Fatalf("the agent was sent %d times", node.copies)
		}
		if err == nil {
			rest, _ := io.ReadAll(agent)
			before, whole := strings.CutSuffix(text, string(rest))
			if last := before[strings.LastIndexByte(before[:len(before)-1], '\n')+1:]; !whole || !strings.Contains(last, marker+" agent ") {
				t.Fatalf("the link begins after %q", last)
			}
		}
	})
}
