package slurm

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// table has sinfo or squeue print the fields of some letters.
func (c Client) table(ctx context.Context, program, letters string, args ...string) (rows [][]string, _ error) {
	cutter, format := newCutter(len(letters), func(row []string) { rows = append(rows, slices.Clone(row)) }), "--format="
	for _, letter := range letters {
		format += "%" + string(letter) + cutter.end
	}
	if err := c.list(ctx, cutter, program, append(args, "--all", format)...); err != nil {
		return nil, err
	}
	return rows, nil
}

// list gives a program's output to a cutter as it comes. After an error, some rows may be missing.
func (c Client) list(ctx context.Context, to *cutter, program string, args ...string) error {
	_, err := c.runWith(ctx, func(cmd *exec.Cmd) {
		cmd.Stdout, cmd.Env = to, append(cmd.Env, "SLURM_BITSTR_LEN=0") // or an array's id is cut at 31 bytes
	}, program, append([]string{"--noheader"}, args...)...)
	if rest := to.rest(); err == nil && rest != "" {
		return fmt.Errorf("%s printed %.200q, which is not what was asked for", program, rest)
	}
	return err
}

// A cutter makes rows of fields that each have an end. A row has its own copy of its text, so
// one that is kept holds on to no other.
type cutter struct {
	// end is a word made for one call, so that no user's text can pass for it.
	end  string
	take func(row []string) // it gets the same slice each time

	row          []string
	text, unread []byte
	ends         []int // of the fields in text
}

func newCutter(width int, take func(row []string)) *cutter {
	return &cutter{end: "~" + rand.Text()[:12], take: take, row: make([]string, width)}
}

func (c *cutter) Write(piece []byte) (int, error) {
	c.unread = append(c.unread, piece...)
	for rest, end := c.unread, []byte(c.end); ; {
		field, after, found := bytes.Cut(rest, end)
		if !found {
			c.unread = append(c.unread[:0], rest...)
			return len(piece), nil
		}
		rest, c.text = after, append(c.text, field...)
		if c.ends = append(c.ends, len(c.text)); len(c.ends) == len(c.row) {
			c.finishRow()
		}
	}
}

func (c *cutter) finishRow() {
	text, from := string(c.text), 0
	for i, to := range c.ends {
		c.row[i], from = text[from:to], to
	}
	c.row[0], c.text, c.ends = strings.TrimSpace(c.row[0]), c.text[:0], c.ends[:0]
	c.take(c.row)
}

// rest is what has come since the last whole row.
func (c *cutter) rest() string {
	return strings.TrimSpace(string(c.text) + strings.Repeat(c.end, len(c.ends)) + string(c.unread))
}
