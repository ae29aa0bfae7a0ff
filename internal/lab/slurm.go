package lab

import "strconv"

// Slurm starts a real Slurm, whose controller is on the head, and returns when the
// nodes are idle. Each claims that many CPUs, 1000 MB and two GPUs. A lab has one
// Slurm at a time.
func (l *Lab) Slurm(cpus int, nodes ...string) (stop func() error, err error) {
	_, err = l.Do(append([]string{"slurm", strconv.Itoa(cpus)}, nodes...)...)
	return func() error {
		_, err := l.Do("slurm-down")
		return err
	}, err
}
