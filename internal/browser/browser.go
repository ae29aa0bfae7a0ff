// Package browser drives Chromium for tests and benchmarks. It finds things as a screen
// reader does, by role and name, and uses them by mouse and keyboard. Each step waits until it can be done.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Program is the one that is looked for on PATH.
const Program = "chromium"

const patience = 2 * time.Minute

// A Browser is one tab. It starts with an empty profile.
type Browser struct {
	// Tab is the context for chromedp's own functions.
	Tab  context.Context
	stop func()

	mu     sync.Mutex
	faults []error
}

// Start returns when the tab is open.
func Start(ctx context.Context) (*Browser, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(Program), chromedp.DisableGPU, chromedp.IgnoreCertErrors,
		chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true))
	if os.Geteuid() == 0 { // it does not start otherwise
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(ctx, options...)
	return openTab(allocator, release)
}

// NewTab opens another tab, with the same cookies and storage. This one is behind it until that is closed.
func (b *Browser) NewTab() (*Browser, error) {
	return openTab(b.Tab, func() { _, _ = chromedp.Call(b.Tab, page.BringToFront, cdp.Empty{}) })
}

func openTab(parent context.Context, release func()) (*Browser, error) {
	tab, closeTab := chromedp.NewContext(parent)
	b := &Browser{Tab: tab, stop: func() { closeTab(); release() }}
	if err := chromedp.Do(tab); err != nil {
		b.stop()
		return nil, err
	}
	messages := chromedp.Console(tab)
	go func() {
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				b.mu.Lock()
				b.faults = append(b.faults, errors.New(message.Text))
				b.mu.Unlock()
			}
		}
	}()
	return b, nil
}

// Close returns the exceptions that pages did not catch, and what their policy refused.
func (b *Browser) Close() error {
	b.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Join(b.faults...)
}

// until tries again after any error, since a page may be between two states.
func (b *Browser) until(try func(context.Context) error) (last error) {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		err := try(ctx)
		if err == nil {
			return nil
		} else if ctx.Err() == nil {
			last = err
		}
	}
	return fmt.Errorf("%w; the page says:\n%s", cmp.Or(last, ctx.Err()), strings.Join(strings.Fields(b.Text()), " "))
}

// once is for what must not be repeated. It gives up too, as when the page has opened a dialog of the browser's.
func (b *Browser) once(action chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	return chromedp.Do(ctx, action)
}

// Open loads an address.
func (b *Browser) Open(address string) error { return b.once(chromedp.Navigate(address)) }

// Reloads waits for the page that an action makes the browser load, since the old one can look the same meanwhile.
func (b *Browser) Reloads(action func() error) error {
	if err := b.Await("window.old = true"); err != nil {
		return err
	} else if err := action(); err != nil {
		return err
	}
	return b.Await("!window.old")
}

// Await evaluates JavaScript until it gives true.
func (b *Browser) Await(script string) error {
	return b.until(func(ctx context.Context) error {
		holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool](script))
		if err == nil && !holds {
			err = fmt.Errorf("%s is false", script)
		}
		return err
	})
}

// Text is all that can be seen.
func (b *Browser) Text() string {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")) // there is none while a page loads
	return text
}

// See waits for text that matches a regular expression.
func (b *Browser) See(pattern string) error {
	wanted := regexp.MustCompile(pattern)
	return b.until(func(context.Context) error {
		if !wanted.MatchString(b.Text()) {
			return fmt.Errorf("nothing matches %s", pattern)
		}
		return nil
	})
}

// Click clicks the last enabled thing of a role whose whole name matches a regular expression.
// Plain text has the role StaticText.
func (b *Browser) Click(role, name string) error {
	return b.until(func(ctx context.Context) error {
		found, err := find(ctx, role, name)
		if err != nil {
			return err
		}
		if _, err := chromedp.Call(ctx, dom.ScrollIntoViewIfNeeded, dom.ScrollIntoViewIfNeededParams{BackendNodeID: found.BackendDOMNodeID}); err != nil {
			return err
		}
		shape, err := chromedp.Call(ctx, dom.GetContentQuads, dom.GetContentQuadsParams{BackendNodeID: found.BackendDOMNodeID})
		if err != nil || len(shape.Quads) == 0 {
			return errors.Join(fmt.Errorf("the %s %s is not shown", role, name), err)
		}
		node, err := chromedp.Call(ctx, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: found.BackendDOMNodeID})
		if err != nil {
			return err
		}
		guard, err := chromedp.Call(ctx, runtime.CallFunctionOn, runtime.CallFunctionOnParams{ObjectID: node.Object.ObjectID, FunctionDeclaration: guardClick})
		if err != nil {
			return err
		}
		corners := shape.Quads[0]
		err = chromedp.Do(ctx, chromedp.MouseClickXY((corners[0]+corners[4])/2, (corners[1]+corners[5])/2))
		// The guard is gone if the click has led to another document.
		verdict, gone := chromedp.Call(ctx, runtime.CallFunctionOn, runtime.CallFunctionOnParams{ObjectID: guard.Result.ObjectID, FunctionDeclaration: "function() { return this() }"})
		if gone == nil && string(verdict.Result.Value) != "true" {
			return fmt.Errorf("the %s %s has moved, or is covered", role, name)
		}
		return cmp.Or(err, ctx.Err())
	})
}

// guardClick keeps a click from all but its target, which may move or be replaced at any moment.
// It returns a function that ends this, and says whether the click arrived.
const guardClick = `function() {
	const target = this instanceof Element ? this : this.parentElement, over = new AbortController();
	let missed = false, arrived = false;
	for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
		addEventListener(type, (event) => {
			if (arrived) return;
			missed ||= !target?.contains(event.target);
			arrived = !missed && type === "click";
			if (missed) event.preventDefault(), event.stopImmediatePropagation();
		}, {capture: true, signal: over.signal});
	}
	return () => (over.abort(), arrived);
}`

func find(ctx context.Context, role, name string) (*accessibility.Node, error) {
	document, err := chromedp.Call(ctx, dom.GetDocument, dom.GetDocumentParams{})
	if err != nil {
		return nil, err
	}
	found, err := chromedp.Call(ctx, accessibility.QueryAXTree, accessibility.QueryAXTreeParams{BackendNodeID: document.Root.BackendNodeID, Role: role})
	wanted, others := regexp.MustCompile(`^(?:`+name+`)$`), []string{}
	for _, node := range slices.Backward(found.Nodes) {
		var text string
		if node.Ignored || is(node, "disabled") || node.Name == nil || json.Unmarshal(node.Name.Value, &text) != nil {
			continue
		} else if wanted.MatchString(strings.TrimSpace(text)) {
			return node, nil
		}
		others = append(others, text)
	}
	return nil, errors.Join(fmt.Errorf("there is no %s %s among %.60q", role, name, others), err)
}

// SeeFocus waits until keys would go to a thing.
func (b *Browser) SeeFocus(role, name string) error {
	return b.until(func(ctx context.Context) error {
		found, err := find(ctx, role, name)
		if err == nil && !is(found, "focused") {
			err = fmt.Errorf("the %s %s lacks the focus", role, name)
		}
		return err
	})
}

func is(node *accessibility.Node, state accessibility.PropertyName) bool {
	return slices.ContainsFunc(node.Properties, func(p *accessibility.Property) bool { return p.Name == state })
}

// Fill replaces the text of a field.
func (b *Browser) Fill(role, name, text string) error {
	return b.until(func(ctx context.Context) error {
		found, err := find(ctx, role, name)
		if err == nil {
			_, err = chromedp.Call(ctx, dom.Focus, dom.FocusParams{BackendNodeID: found.BackendDOMNodeID})
		}
		if err == nil {
			err = b.Control("a")
		}
		if err == nil {
			err = b.Paste(text)
		}
		return err
	})
}

// Paste puts text where the cursor is.
func (b *Browser) Paste(text string) error {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	_, err := chromedp.Call(ctx, input.InsertText, input.InsertTextParams{Text: text})
	return err
}

// Type presses keys, which may be those of chromedp's package kb.
func (b *Browser) Type(keys string) error { return b.once(chromedp.KeyEvent(keys)) }

// Control presses a key with Ctrl.
func (b *Browser) Control(key string) error {
	return b.once(chromedp.KeyEvent(key, chromedp.KeyModifiers(kb.ModifierCtrl)))
}
