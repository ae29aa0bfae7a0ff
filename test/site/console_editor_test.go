package site

// checkEditor follows unsaved text past another account's visit and a change on disk.
func (c *console) checkEditor() {
	b := c.browse()
	defer func() { c.must(b.Close()) }()
	const page, file = "/files/edit?path=notes.txt", "/api/my/file?path=notes.txt"
	c.ann.call("PUT "+file, "first\r\n", nil)
	c.bob.call("PUT "+file, "his own", nil)
	visitAs := func(name string) {
		c.must(b.Click("link", "ann|bob"))
		c.must(b.Click("button", "Sign out"))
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
	c.must(b.Click("button", "Overwrite with yours"))
	c.until("cat -A ~ann/notes.txt", "unsaved words^M$")
	c.on("head", "rm ~ann/notes.txt ~bob/notes.txt")
}
