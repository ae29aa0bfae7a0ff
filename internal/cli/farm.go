package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/cli/report"
	"github.com/huddle-hpc/huddle/internal/job/farm"
)

// argumentsFollow parts a template from arguments on the command line.
const argumentsFollow = ":::"

type farmFlags struct {
	reachFlags
	tasks, log, folder       string
	slots                    int
	timeout                  time.Duration
	null, resume, retry, tag bool
}

func (a *App) farmCommands() []*cobra.Command {
	r := farmFlags{reachFlags: reachFlags{viaSlurm: true}}
	cmd := &cobra.Command{
		Use:   "farm [flags] [FILE | TEMPLATE... [::: ARGUMENT...]]",
		Short: "Run a list of independent tasks on the nodes' free slots",
		Long: `Run a list of independent tasks on the nodes' free slots. Each line of a file or of stdin
is a shell command, or the argument for the {} of a template. Flags come first.

The exit code is 0 if every task succeeded, 1 if one failed, 2 for bad usage,
and 3 if one was lost, timed out or found no node.`,
		Example: `  huddle farm -w 'n[01-64]' --log run.log --resume --retry commands.txt
  ls *.fa | huddle farm -g compute 'align {} >{.}.out'
  huddle farm --local 2 gzip ::: *.csv`,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, args []string) error { return a.farm(cmd.Context(), &r, args) },
	}
	r.addTo(cmd, a)
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.Lookup("json").Usage = "print one JSON object a task"
	f.Var((*word)(&r.tasks), "tasks", "read the tasks from this `FILE` (default stdin)")
	f.BoolVarP(&r.null, "null", "0", false, "a NUL ends each task, as with find -print0")
	f.VarP((*count)(&r.slots), "slots", "j", "run `N` tasks at once on each node (default its listed slots, or its cores)")
	f.Var((*word)(&r.folder), "wdir", "run the tasks in this `FOLDER` (default this one, or else the home folder)")
	f.Var((*duration)(&r.timeout), "timeout", "end a task after this `TIME`")
	f.Var((*word)(&r.log), "log", "record each task that ends in this `FILE`")
	f.BoolVar(&r.resume, "resume", false, "skip the tasks that the log shows to have succeeded")
	f.BoolVar(&r.retry, "retry", false, "run the tasks of a lost node again elsewhere")
	f.BoolVar(&r.tag, "tag", false, "put the task and a tab before each line of its output")
	return []*cobra.Command{cmd}
}

func (a *App) farm(ctx context.Context, r *farmFlags, args []string) error {
	job, err := r.job(args)
	switch {
	case err != nil:
		return err
	case r.tag && a.json:
		return errors.New("choose one of --tag and --json")
	}
	c, err := r.open(ctx, a.console)
	if err != nil {
		return err
	}
	defer c.Close()
	if r.stdin.used && job.List.Text == os.Stdin {
		return errors.New("stdin cannot hold both the nodes and the tasks; name a file with --tasks")
	}
	if r.log != "" {
		if job.Log, err = farm.OpenLog(r.log, job.Folder, r.resume); err != nil {
			return fmt.Errorf("--log: %w", err)
		}
	}

	a.CatchSignals()
	printer := &report.Tasks{Console: a.console, JSON: a.json, Tagged: r.tag}
	job.Done, job.Notice = printer.Done, printer.Notice
	f := farm.New(job)
	stopBar := a.console.FollowFarm(f.Progress)
	err = f.Run(ctx, c)
	stopBar()
	if job.Log != nil {
		err = cmp.Or(err, job.Log.Close())
	}
	progress := f.Progress()
	if err != nil && progress.Ended == nil {
		return err
	}
	if !errors.Is(context.Cause(ctx), syscall.EPIPE) {
		printer.Summarize(progress)
	}
	return a.farmError(ctx, progress, err)
}

func (a *App) farmError(ctx context.Context, p farm.Progress, err error) error {
	unknown := p.Ended[cluster.Lost]+p.Ended[cluster.Timeout] > 0
	switch {
	case err != nil && unknown && ctx.Err() == nil:
		a.conclude(err) // to print it, though its code loses
		return QuietExit(ExitUnknown)
	case err != nil:
		return outputError{err} // tasks have run, so it is no longer bad usage
	case unknown || !p.Listed || p.Waiting > 0:
		return QuietExit(ExitUnknown)
	case p.Ended[cluster.Failed] > 0:
		return QuietExit(ExitFailed)
	}
	return nil
}

func (r *farmFlags) job(args []string) (job farm.Job, err error) {
	switch {
	case r.resume && r.log == "":
		return job, errors.New("--resume needs --log FILE")
	case r.slots > farm.MaxSlots:
		return job, fmt.Errorf("-j: a node has at most %d slots", farm.MaxSlots)
	}
	job = farm.Job{
		Environment: os.Environ(), FolderRequired: r.folder != "",
		Slots: r.slots, Fanout: r.fanout, Timeout: r.timeout, Retry: r.retry,
	}
	if job.Folder, err = filepath.Abs(r.folder); err != nil {
		return job, fmt.Errorf("the working folder: %w", err)
	}
	if job.List, args, err = r.list(args); err == nil && len(args) > 0 {
		job.Template, err = farm.ParseTemplate(strings.Join(args, " "))
	}
	return job, err
}

// list opens the tasks, and returns the words that are left for a template.
func (r *farmFlags) list(args []string) (list farm.List, template []string, err error) {
	if at := slices.Index(args, argumentsFollow); at >= 0 {
		if r.tasks != "" || slices.Contains(args[at+1:], argumentsFollow) {
			return list, nil, errors.New("give one list of tasks: after one :::, or with --tasks")
		}
		return farm.List{Name: argumentsFollow, Text: strings.NewReader(strings.Join(args[at+1:], "\x00")), Null: true, Complete: true}, args[:at], nil
	}
	name, file := r.tasks, os.Stdin
	if name == "" && len(args) == 1 && isTaskFile(args[0]) {
		// Its lines would run side by side, and the list on stdin not at all.
		if name, args = args[0], nil; isInput(file) && isScript(name) {
			return list, nil, fmt.Errorf("%s is a script: to run it for each line of stdin, write its path and {}; to run its lines as tasks, give --tasks", name)
		}
	}
	switch {
	case name == "" && !isInput(file):
		return list, nil, errors.New("no tasks: name a file of them, list them after :::, or pipe them in")
	case name == "" || name == "-":
		name = "stdin"
	default:
		if file, err = os.Open(name); err != nil {
			return list, nil, err
		}
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s: %w", name, syscall.EISDIR)
	}
	return farm.List{Name: name, Text: file, Null: r.null, Complete: err == nil && info.Mode().IsRegular()}, args, err
}

func isScript(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [2]byte
	_, _ = file.Read(start[:])
	return string(start[:]) == "#!"
}

// isTaskFile tells a file of tasks from a template of one word. If there is no other list, the file may be misspelt.
func isTaskFile(word string) bool {
	_, notProgram := exec.LookPath(word)
	_, missing := os.Stat(word)
	return notProgram != nil && (missing == nil || !isInput(os.Stdin) && !strings.ContainsAny(word, " {"))
}
