package site

import (
	"strings"

	"github.com/huddle-hpc/huddle/internal/browser"
)

// checkEditor follows unsaved text past another account's visit, a change on disk, another tab and a new name.
func (c *console) checkEditor() {
	b := c.browse()
	defer func() { c.must(b.Close()) }()
	const page, file = "/files/edit?path=notes.txt", "/api/my/file?path=notes.txt"
	c.ann.call("PUT "+file, "first\r\n", nil)
	c.bob.call("PUT "+file, "his own", nil)
	visitAs := func(name string) {
		c.signOut(b)
		c.signIn(b, name)
		c.must(b.Click("link", "Files"))
		c.must(b.Click("link", "notes.txt"))
	}
	c.must(b.Open(c.url + page))
	c.signIn(b, "ann")
	c.must(b.See("first"))
	c.must(b.Fill("textbox", "Text of notes.txt", "unsaved words\n"))
	c.must(b.See("Unsaved"))

	visitAs("bob")
	c.must(b.See(`(?s)his own.*Saved`))
	c.ann.call("PUT "+file+"&replace=true", "from elsewhere\r\n", nil)
	visitAs("ann")
	c.must(b.See(`(?s)changed on disk.*unsaved words`))
	c.must(b.Control("s"))
	c.must(b.See(`(?s)On disk.*from elsewhere.*unsaved words`))
	c.until("cat -A ~ann/notes.txt", "from elsewhere^M$")
	c.must(b.Fill("textbox", "Yours", "mixed words\n"))
	c.must(b.Click("button", "Decide later"))
	c.must(b.Click("button", "Compare"))
	c.must(b.Click("button", "Overwrite with yours"))
	c.until("cat -A ~ann/notes.txt", "mixed words^M$")
	c.must(b.See("Saved"))

	c.editInTwoTabs(b, page)
	c.renameUnsaved(b)
	c.on("head", "rm ~ann/renamed.txt ~bob/notes.txt")
}

func (c *console) editInTwoTabs(b *browser.Browser, page string) {
	other, err := b.NewTab()
	c.must(err)
	c.must(other.Open(c.url + page))
	c.must(other.Fill("textbox", "Text of notes.txt", "one tab"))
	c.must(other.Await(`Object.values(localStorage).join().includes("one tab")`))
	c.must(other.Close())
	c.must(b.Await(`Object.values(localStorage).join().includes("one tab")`))
	c.must(b.Fill("textbox", "Text of notes.txt", "another tab"))
	c.must(b.See("Unsaved"))
	c.must(b.Open(c.url + page))
	c.must(b.See("another tab"))
	c.must(b.Click("button", "Save"))
	c.must(b.See("Saved"))
	c.must(b.Open(c.url + page))
	c.must(b.See(`(?s)changed on disk.*one tab`))
}

// renameUnsaved does so on another page, and with the browser's storage full.
func (c *console) renameUnsaved(b *browser.Browser) {
	c.must(b.Await(`for (let size = 1 << 23; size; size >>= 1) try { localStorage[size] = "x".repeat(size) } catch {}; true`))
	c.must(b.Fill("textbox", "Text of notes.txt", strings.Repeat("more ", 20)+"than there is room for"))
	c.must(b.See("no room to keep"))
	c.must(b.Click("link", "Files"))
	c.must(b.Click("button", "Rename notes.txt"))
	c.must(b.Fill("textbox", "Name", "renamed.txt"))
	c.must(b.Click("button", "Rename"))
	c.must(b.Click("link", "renamed.txt"))
	c.must(b.See("than there is room for"))
}
