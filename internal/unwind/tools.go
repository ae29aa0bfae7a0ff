package unwind

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A tool is a program that lists stacks.
type tool struct {
	name string
	// limit is how long it may take.
	limit time.Duration
	args  func(pid int, options Options) []string
	parse func(output string, pid int) []listed
}

var (
	euStack = tool{"eu-stack", 15 * time.Second, euStackArgs, parseEuStack}
	gdb     = tool{"gdb", 40 * time.Second, gdbArgs, parseGDB}
)

// chooseTool prefers eu-stack, which stops a process far more briefly. But it opens
// files by their paths, so it knows no names in a program that is no longer at its own.
func chooseTool(displaced bool) (tool, error) {
	order := []tool{euStack, gdb}
	if displaced {
		order = []tool{gdb, euStack}
	}
	for _, t := range order {
		if _, err := exec.LookPath(t.name); err == nil {
			return t, nil
		}
	}
	return tool{}, errors.New("the node has neither eu-stack nor gdb; install its package elfutils")
}

func euStackArgs(pid int, options Options) []string {
	args := []string{"-p", strconv.Itoa(pid), "-n", strconv.Itoa(MaxFrames + 1), "--source", "--inlines"}
	if !options.AllThreads {
		args = append(args, "-1")
	}
	if !options.SystemDebug {
		args = append(args, "--debuginfo-path=:.debug")
	}
	return args
}

func parseEuStack(output string, pid int) (frames []listed) {
	frame := regexp.MustCompile(`^#\d+ +0x([0-9a-f]+) ?(.*)$`)
	source := regexp.MustCompile(`^    (.+?):(\d+)(?::\d+)?$`)
	for line := range strings.SplitSeq(output, "\n") {
		if id, found := strings.CutPrefix(line, "TID "); found {
			pid, _ = strconv.Atoi(strings.TrimSuffix(id, ":"))
		} else if match := frame.FindStringSubmatch(line); match != nil {
			address, _ := strconv.ParseUint(match[1], 16, 64)
			frames = append(frames, listed{pid, address, Frame{Function: match[2]}})
		} else if match := source.FindStringSubmatch(line); match != nil && len(frames) > 0 {
			last := &frames[len(frames)-1]
			last.File = match[1]
			last.Line, _ = strconv.Atoi(match[2])
		}
	}
	return frames
}

// gdbArgs names the program before the process, so that it is read before that is stopped.
func gdbArgs(pid int, options Options) []string {
	settings := []string{"debuginfod enabled off", "auto-load no", "width 0", "filename-display absolute",
		"print frame-arguments none", "print frame-info location-and-address"}
	if !options.SystemDebug {
		settings = append(settings, "debug-file-directory")
	}
	args := []string{"-nx", "-batch"}
	for _, setting := range settings {
		args = append(args, "-iex", "set "+setting)
	}
	command := fmt.Sprint("backtrace ", MaxFrames+1)
	if options.AllThreads {
		command = "thread apply all -ascending " + command
	}
	return append(args, "-ex", command, fmt.Sprintf("/proc/%d/exe", pid), "-p", strconv.Itoa(pid))
}

func parseGDB(output string, pid int) (frames []listed) {
	thread := regexp.MustCompile(`^Thread \d+ \(.*?(?:LWP|process) (\d+)`)
	frame := regexp.MustCompile(`^#\d+ +(?:0x([0-9a-f]+) in )?(?:(.*) \([^()]*\)(?: at (.*):(\d+)| from .*)?|(<.*>))$`)
	for line := range strings.SplitSeq(output, "\n") {
		if match := thread.FindStringSubmatch(line); match != nil {
			pid, _ = strconv.Atoi(match[1])
		} else if match := frame.FindStringSubmatch(line); match != nil {
			f := listed{thread: pid, Frame: Frame{Function: strings.TrimPrefix(match[2]+match[5], "??"), File: match[3]}}
			f.address, _ = strconv.ParseUint(match[1], 16, 64)
			f.Line, _ = strconv.Atoi(match[4])
			frames = append(frames, f)
		}
	}
	return frames
}
