package power

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/await"
)

// rest is how long a cycle leaves a machine off, so that its supplies drain.
const rest = time.Second

// A delay is a change of power that was asked for, and did not come in time.
type delay struct{ error }

// look reads a machine's power, and ends the job for it if nothing is to be switched.
func (j *Job) look(ctx context.Context, m *machine) {
	if m.controller == nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, j.Timeout)
	defer cancel()
	// The tries are few, since no node is switched until all were looked at.
	err := whileBusy(limited, 4, func() error { return m.read(limited) })
	there := m.result.Power == string(j.Action)
	// Others are set at their turn, since some controllers forget it after a minute.
	if err == nil && (there || j.Action.clean()) {
		err = j.netboot(limited, m)
	}
	switch {
	case err != nil:
		j.fail(ctx, m, cluster.Unreachable, err)
	case j.Action.Reads():
		j.end(m, cluster.OK, m.result.Power, nil)
	case there:
		j.end(m, cluster.OK, m.result.Power+" already", nil)
	}
}

// whileBusy makes up to so many tries.
func whileBusy(ctx context.Context, most int, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		refused, isBusy := errors.AsType[busy](err)
		if !isBusy || tries == most || !await.Pause(ctx, max(refused.after, time.Duration(tries)*time.Second/4)) {
			return err
		}
	}
}

func (j *Job) netboot(ctx context.Context, m *machine) error {
	if j.Netboot == "" {
		return nil
	}
	if err := whileBusy(ctx, math.MaxInt, func() error { return m.controller.netboot(ctx, j.Netboot) }); err != nil {
		return fmt.Errorf("a network boot could not be set: %w", err)
	}
	return nil
}

func (j *Job) change(ctx context.Context, m *machine) {
	if m.controller == nil {
		if err := wake(m.node); err != nil {
			j.end(m, cluster.Failed, "", fmt.Errorf("wake-on-LAN: %w", err))
		} else {
			j.end(m, cluster.OK, "wake-up sent; the power cannot be read", nil)
		}
		return
	}
	limited, cancel := context.WithTimeout(ctx, j.Timeout)
	defer cancel()
	if err := j.netboot(limited, m); err != nil {
		j.fail(ctx, m, cluster.Unreachable, err)
		return
	}
	var err error
	if j.Action == Cycle {
		err = m.cycle(context.WithoutCancel(ctx), j.Timeout) // an interrupt should not leave it off
	} else {
		_, err = m.bring(limited, string(j.Action))
	}
	if err != nil {
		j.fail(ctx, m, cluster.Lost, err)
	} else {
		j.end(m, cluster.OK, m.result.Power, nil)
	}
}

func (j *Job) fail(ctx context.Context, m *machine, silent cluster.State, err error) {
	if ctx.Err() != nil {
		j.end(m, cluster.Cancelled, "", context.Cause(ctx))
	} else {
		j.end(m, stateOf(err, silent), "", err)
	}
}

// stateOf judges a failure. silent is the state of a node whose controller does not answer.
func stateOf(err error, silent cluster.State) cluster.State {
	switch {
	case errors.As(err, &silence{}):
		return silent
	case errors.As(err, &delay{}):
		return cluster.Timeout
	}
	return cluster.Failed
}

func (m *machine) read(ctx context.Context) (err error) {
	m.result.Power, err = m.controller.read(ctx)
	return err
}

// cycle takes two steps, and not the controller's own one, so that each is seen to happen.
func (m *machine) cycle(ctx context.Context, timeout time.Duration) error {
	step := func(power string) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return m.bring(ctx, power)
	}
	wasOn, err := step(off)
	if err != nil {
		return err
	}
	if wasOn {
		await.Pause(ctx, rest)
	}
	if _, err := step(on); err != nil {
		return fmt.Errorf("it was off, and then: %w", err)
	}
	return nil
}

// bring asks for a state of power unless the machine is in it, and reads until it is.
func (m *machine) bring(ctx context.Context, want string) (asked bool, _ error) {
	var last, unanswered error
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		err := m.read(ctx)
		switch now := m.result.Power; {
		case err == nil && now == want:
			return asked, nil
		case err == nil && !asked && now != "powering "+want:
			m.result.Power = ""
			// An order that got no answer is not given again: it may be a press of the button.
			if err = m.controller.set(ctx, want); err == nil || errors.As(err, &silence{}) && !errors.As(err, &unsent{}) {
				asked, unanswered = true, err
			} else if !errors.As(err, &busy{}) && m.read(ctx) == nil && m.result.Power == want {
				return true, nil // somebody else was quicker
			}
		case err == nil && unanswered != nil:
			last = silence{fmt.Errorf("its controller did not answer the order, and it is still %s", now)}
		case err == nil:
			last = delay{fmt.Errorf("it was switched %s, but is still %s", want, now)}
		}
		refused, isBusy := errors.AsType[busy](err)
		switch {
		case err == nil:
		case !isBusy && !errors.As(err, &silence{}):
			return asked, err
		case ctx.Err() == nil || last == nil:
			last = err
		}
		if !await.Pause(ctx, max(wait, refused.after)) {
			if last == nil {
				last = delay{fmt.Errorf("it was switched %s, but that was not seen in time", want)}
			}
			return asked, last
		}
	}
}
