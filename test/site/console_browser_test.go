package site

import (
	"github.com/chromedp/chromedp/kb"

	"github.com/huddle-hpc/huddle/internal/browser"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

func (c *console) browse() *browser.Browser {
	sshtest.Need(c.t, browser.Program)
	if status, answer := c.stranger().try("GET /", nil); status != 200 {
		sshtest.Lacks(c.t, answer)
	}
	b, err := browser.Start(c.t.Context())
	c.must(err)
	return b
}

// checkBrowser is a member's first hour, and an admin's look around.
func (c *console) checkBrowser() {
	b := c.browse()
	defer func() { c.must(b.Close()) }()
	c.must(b.Open(c.url))
	c.signIn(b, "ann")
	c.must(b.See(`(?s)Overview.*batch`))

	c.must(b.Click("link", "Projects"))
	c.must(b.Click("button", "New project"))
	c.must(b.Fill("textbox", "Name", "first"))
	c.must(b.Click("radio", "C"))
	c.must(b.Click("button", "Create"))
	c.mendAnError(b)

	c.must(b.Click("tab", "Run"))
	c.must(b.Click("button", "Build and run"))
	c.must(b.See(`(?s)2 ranks on n.* job \d+.*Finished.*pi is about 3\.14159265`))

	c.must(b.Click("tab", "Debug"))
	c.must(b.Click("button", "Build and debug"))
	// The output has these numbers too, and can be there before the last rank has stopped.
	c.must(b.See(`(?s)ranks 0-1\s+at a breakpoint.*Stacks.*Variables.*strips\s+ranks 0-1\s+1000000`))
	c.must(b.See(`share\s+rank 0\s+1\.85459\d*\s+rank 1\s+1\.28700`))
	c.must(b.Click("button", "Continue"))
	c.must(b.See(`(?s)Finished.*Breakpoints.*pi is about 3\.14159265`))

	c.must(b.Click("button", "Submit as a job"))
	const markup = `<img src=x onerror=alert(1)>`
	c.must(b.Fill("textbox", "Job name", markup))
	c.must(b.Click("button", "Submit job"))
	c.must(b.See(`(?s)<img src=x onerror=alert\(1\)>.*Completed.*pi is about 3\.14159265`))
	c.until("grep -c 'UserId=ann.*onerror.*JobState=COMPLETED' $HUDDLE_DIR/state/slurm/history; squeue -h", "1")

	c.signOut(b)
	c.signIn(b, "admin")
	c.must(b.Click("link", "Administration"))
	for _, page := range [][2]string{{"Users", `bob`}, {"Queues", `batch`}, {"Accounts", `visitor\s+guest`}, {"Alarms", `node-down`},
		{"Cluster file", `apps_listen`}, {"Log", `become the first admin`}, {"Nodes", `n2`}} {
		c.must(b.Click("link", page[0]))
		c.must(b.See(page[1]))
	}
}

func (c *console) signIn(b *browser.Browser, name string) {
	c.must(b.See("Sign in to Huddle"))
	c.must(b.Fill("textbox", "Name", name))
	c.must(b.Fill("textbox", "Password", password))
	c.must(b.Reloads(func() error { return b.Click("button", "Sign in") }))
}

func (c *console) signOut(b *browser.Browser) {
	c.must(b.Click("link", "ann|bob"))
	c.must(b.Reloads(func() error { return b.Click("button", "Sign out") }))
}

// mendAnError leaves a breakpoint on the line after the error's.
func (c *console) mendAnError(b *browser.Browser) {
	c.must(b.Click("StaticText", "// Computes pi.*"))
	c.must(b.SeeFocus("textbox", "Text of .*main.c"))
	c.must(b.Control(kb.End))
	for range 9 {
		c.must(b.Type(kb.ArrowUp))
	}
	c.must(b.See("Line 39, column 1"))
	c.must(b.Paste("share = no_such_name;\n"))
	c.must(b.See("Unsaved"))

	// The text is not saved yet.
	c.must(b.Open(c.url + "/projects/first"))
	c.must(b.Click("button", "Build"))
	c.must(b.See("Build failed"))
	c.must(b.Click("button", `main\.c:39 .*no_such_name.*`))
	c.must(b.SeeFocus("textbox", "Text of .*main.c"))
	c.must(b.Paste("// "))
	c.must(b.See("// share = no_such_name"))
	c.must(b.Type(kb.ArrowDown + kb.F9))
	c.must(b.Click("button", "Build"))
	c.must(b.See("Build succeeded"))
	c.says("grep -n no_such_name ~ann/projects/first/main.c; stat -c %U ~ann/projects/first/pi", "39:// share", "\nann")
}
