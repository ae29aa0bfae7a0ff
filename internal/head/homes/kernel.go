package homes

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/head/render"
)

func export(ctx context.Context, p paths.Paths, folder string, clients []string, log func(string)) error {
	var line []byte
	for _, c := range []byte(folder) {
		if c <= ' ' || c > '~' || c == '"' || c == '#' || c == '\\' {
			line = fmt.Appendf(line, `\%03o`, c)
		} else {
			line = append(line, c)
		}
	}
	for _, client := range clients {
		line = fmt.Appendf(line, " \\\n\t%s(rw,sync,secure,root_squash,no_subtree_check)", client)
	}
	if err := render.WriteOwn(p.Exports, string(line)); err != nil {
		return err
	}
	if threads, _ := os.ReadFile("/proc/fs/nfsd/threads"); strings.Trim(string(threads), "0\n") == "" {
		log("the nodes have no homes until the NFS server runs: systemctl enable --now nfs-server")
	}
	return reexport(ctx)
}

func withdraw(ctx context.Context, p paths.Paths) error {
	if p.Exports == "" || !render.IsOwn(p.Exports) {
		return nil
	}
	if err := os.Remove(p.Exports); err != nil || program("exportfs") == "" {
		return err
	}
	return reexport(ctx)
}

func reexport(ctx context.Context) error {
	if out, err := exec.CommandContext(ctx, program("exportfs"), "-r").CombinedOutput(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("exportfs: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}
