package initrd

import (
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/huddle-hpc/huddle/internal/words"
)

// Levels in the kernel's log.
const (
	levelError = "<3>" // the kernel shows these on its consoles
	levelDebug = "<7>"
)

// say writes to every console. /dev/console is only the last one on the kernel's line.
func say(text string) {
	note(text)
	line := "huddle: " + words.Line(text) + "\n"
	active, _ := os.ReadFile("/sys/class/tty/console/active")
	said := false
	for name := range strings.FieldsSeq(string(active)) {
		said = writeDevice("/dev/"+name, line) || said
	}
	if !said {
		_, _ = os.Stderr.WriteString(line)
	}
}

func sayFailure(err error) { say("cannot boot: " + err.Error()) }

// note leaves a line, with its time, for dmesg.
func note(text string) { writeDevice("/dev/kmsg", logLine(levelDebug, text)) }

// logTo returns a say for a process that has only the kernel's log.
func logTo(kmsg io.Writer) func(string) {
	return func(text string) { _, _ = io.WriteString(kmsg, logLine(levelError, text)) }
}

// logLine keeps to the length that the kernel takes.
func logLine(level, text string) string {
	text = words.Line(text)
	return level + "huddle: " + text[:min(len(text), 900)] + "\n"
}

// writeDevice does not wait for a serial line that has no carrier or is held up.
func writeDevice(path, text string) bool {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(text))
	return err == nil
}
