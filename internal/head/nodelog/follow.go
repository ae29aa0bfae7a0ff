package nodelog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/huddle-hpc/huddle/internal/await"
)

// Read passes on the whole lines that are kept of a node's log, the oldest first. With
// follow it then waits for more, until ctx ends.
func Read(ctx context.Context, path string, follow bool, take func(line string)) error {
	if file, err := os.Open(older(path)); err == nil {
		_, err = drain(file, "", take)
		if file.Close(); err != nil {
			return err
		}
	}
	for {
		file, err := os.Open(path)
		switch {
		case err == nil:
			err = readUntilReplaced(ctx, file, follow, take)
			file.Close()
		case follow && errors.Is(err, fs.ErrNotExist):
			err = pause(ctx)
		}
		if err != nil || !follow {
			return err
		}
	}
}

func readUntilReplaced(ctx context.Context, file *os.File, follow bool, take func(string)) error {
	opened, err := file.Stat()
	for unfinished := ""; err == nil; err = pause(ctx) {
		// Looking before reading misses no line that was written just before the file was replaced.
		named, _ := os.Stat(file.Name())
		if unfinished, err = drain(file, unfinished, take); err != nil || !follow || !os.SameFile(opened, named) {
			break
		}
	}
	return err
}

func drain(file *os.File, unfinished string, take func(string)) (string, error) {
	for in := bufio.NewReader(file); ; unfinished = "" {
		line, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return unfinished + line, nil
		} else if err != nil {
			return "", err
		}
		take(unfinished + line[:len(line)-1])
	}
}

func pause(ctx context.Context) error {
	await.Pause(ctx, 200*time.Millisecond)
	return context.Cause(ctx)
}
