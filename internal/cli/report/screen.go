package report

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// The other screen, no cursor, and no wrapping, so that wide characters cannot spill.
const takeScreen, giveScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"

// A Screen is the whole terminal. It steps aside for a password and for Ctrl-Z, and
// Ctrl-C stays a signal.
type Screen struct {
	// Input has what is typed, and is closed when the terminal is gone.
	Input <-chan string
	// Resized says that it is time to draw again.
	Resized <-chan struct{}

	console *Console
	tty     *os.File // never blocks
	fd      int
	normal  *unix.Termios
	close   func()

	// Guarded by console.mu.
	taken bool
	shown string
}

// OpenScreen returns nil unless stdout is a terminal that this job may draw on. quit
// is called for SIGQUIT, which would otherwise leave the terminal as it is.
func (c *Console) OpenScreen(quit func()) *Screen {
	if !c.Out.terminal || !inForeground(c.Out.file) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	input, resized, signals := make(chan string), make(chan struct{}, 1), make(chan os.Signal, 4)
	s := &Screen{Input: input, Resized: resized, console: c, tty: os.NewFile(uintptr(fd), "/dev/tty"), fd: fd}
	if s.normal, err = unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
		s.tty.Close()
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.close = cancel
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGQUIT)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.screen = s
	s.enter()
	go s.read(ctx, input)
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-ctx.Done():
				return
			case got := <-signals:
				if got == syscall.SIGQUIT {
					quit()
				}
				s.obey(got)
			}
			select {
			case resized <- struct{}{}:
			default:
			}
		}
	}()
	return s
}

func (s *Screen) obey(got os.Signal) {
	s.console.mu.Lock()
	defer s.console.mu.Unlock()
	switch s.shown = ""; {
	case s.console.screen != s:
	case got == syscall.SIGTSTP:
		s.leave()
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // it cannot fail
	case got == syscall.SIGCONT:
		s.enter()
	}
}

// enter does nothing in the background: fg sends another SIGCONT.
func (s *Screen) enter() {
	if !inForeground(s.tty) {
		return
	}
	keyByKey := *s.normal
	keyByKey.Lflag &^= unix.ICANON | unix.ECHO
	keyByKey.Cc[unix.VMIN], keyByKey.Cc[unix.VTIME] = 1, 0
	_ = unix.IoctlSetTermios(s.fd, unix.TCSETS, &keyByKey) // read learns of a terminal that is gone
	fmt.Fprint(s.console.Out.file, takeScreen)
	s.shown, s.taken = "", true
}

func (s *Screen) leave() {
	if s.taken {
		s.taken = false
		fmt.Fprint(s.console.Out.file, giveScreen)
		_ = unix.IoctlSetTermios(s.fd, unix.TCSETS, s.normal)
	}
}

// read holds the console's lock for each read, so that it takes no part of a password.
func (s *Screen) read(ctx context.Context, input chan<- string) {
	defer close(input)
	raw, err := s.tty.SyscallConn()
	for buffer := make([]byte, 1024); err == nil; {
		n := 0
		err = raw.Read(func(fd uintptr) bool {
			s.console.mu.Lock()
			defer s.console.mu.Unlock()
			if !s.taken {
				return false
			}
			var err error
			n, err = unix.Read(int(fd), buffer)
			return !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)
		})
		if n <= 0 {
			return
		}
		select {
		case input <- string(buffer[:n]):
		case <-ctx.Done():
			return
		}
	}
}

// Size is in characters.
func (s *Screen) Size() (width, height int) {
	width, height, err := term.GetSize(s.fd)
	if err != nil || width < 1 || height < 1 { // as on a serial line
		return 80, 24
	}
	return width, height
}

// Draw replaces what is shown. The lines go out as they are, and each ends its colours.
func (s *Screen) Draw(lines []string) {
	var frame strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&frame, "\x1b[%dH\x1b[K%s\x1b[0m", i+1, line)
	}
	s.console.mu.Lock()
	defer s.console.mu.Unlock()
	if s.taken && frame.String() != s.shown {
		s.shown = frame.String()
		if _, err := s.console.Out.file.WriteString(s.shown); err != nil {
			s.console.broken(err)
		}
	}
}

// Close puts the terminal back as it was.
func (s *Screen) Close() {
	s.close()
	s.console.mu.Lock()
	s.leave()
	s.console.screen = nil
	s.console.mu.Unlock()
	s.tty.Close()
}
