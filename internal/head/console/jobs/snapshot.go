package jobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/console/files"
	"github.com/huddle-hpc/huddle/internal/head/console/projects"
)

const mostCopied, mostFiles = 1 << 30, 20_000

// snapshot copies a project into an empty folder, so that no later edit or build reaches the
// job, and returns the program as it is named there. Links to places outside stay links.
func snapshot(ctx context.Context, p projects.Project, into string) (program string, _ error) {
	root, err := filepath.EvalSymlinks(p.Folder)
	if err != nil {
		return "", err
	}
	names, err := survey(ctx, root)
	for _, name := range names {
		if err == nil {
			err = errors.Join(ctx.Err(), copyEntry(root, into, name))
		}
	}
	if err != nil {
		return "", err
	}
	if program, err = filepath.EvalSymlinks(p.Program); err != nil {
		return "", err
	} else if name, inside := strings.CutPrefix(program, root+"/"); inside {
		return "./" + name, nil
	}
	// It was built elsewhere, and may be again.
	name := "./" + filepath.Base(program)
	os.Remove(filepath.Join(into, name))
	return name, copyFile(program, filepath.Join(into, name))
}

// survey comes first, so that a project that is too large is refused at once.
func survey(ctx context.Context, root string) (names []string, err error) {
	var size int64
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		} else if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			names, size = append(names, strings.TrimPrefix(path, root+"/")), size+info.Size()
		}
		if size > mostCopied || len(names) > mostFiles {
			return api.Errorf(http.StatusRequestEntityTooLarge, "a job gets a copy of its project, which can hold 1 GiB in %d files at most; "+
				"move large data out of the project, and make a symbolic link to it there", mostFiles)
		}
		return ctx.Err()
	})
	return names, err
}

func copyEntry(root, into, name string) error {
	from, to := filepath.Join(root, name), filepath.Join(into, name)
	switch info, err := os.Lstat(from); {
	case errors.Is(err, fs.ErrNotExist): // as an editor's file that has come and gone
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return os.Mkdir(to, info.Mode().Perm()|0o700)
	case info.Mode().IsRegular():
		return copyFile(from, to)
	case info.Mode()&fs.ModeSymlink == 0:
		return nil
	}
	target, err := filepath.EvalSymlinks(from)
	if err != nil { // it may lead somewhere on the nodes
		target, err = os.Readlink(from)
	} else if strings.HasPrefix(target+"/", root+"/") {
		target, err = filepath.Rel(filepath.Dir(from), target)
	}
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

func copyFile(from, to string) error {
	source, info, err := files.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, io.LimitReader(source, info.Size()))
	if err = errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime())); err != nil {
		return err
	} else if now, err := source.Stat(); err != nil || now.ModTime().Equal(info.ModTime()) && now.Size() == info.Size() {
		return err
	}
	return fmt.Errorf("%s changed while it was being copied; submit again when nothing writes to it", files.Spell(info.Name()))
}
