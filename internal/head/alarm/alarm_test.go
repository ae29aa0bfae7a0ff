package alarm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/head/alarm/quiet"
	"github.com/huddle-hpc/huddle/internal/head/board"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/paths"
	"github.com/huddle-hpc/huddle/internal/slurm"
	"github.com/huddle-hpc/huddle/internal/sshtest"
)

const (
	second, minute = time.Second, time.Minute
	hot            = "alarms: {hot: {when: temperature > 80}}\n"
	drained        = "drain %s for alarm disk-full: disk_used > 90"
)

func TestARackIsOneAlarm(t *testing.T) {
	simulate(t, "", func(s *site) {
		s.after(70 * time.Millisecond)
		s.stage("n[1-16]", board.Lost)
		s.after(2500 * time.Millisecond)
		s.stage("n[17-32]", board.Lost)
		s.after(2400*time.Millisecond, "1 node-down firing n[1-32]") // within 5 s of the first loss
		s.stage("n33", board.Lost)
		s.after(3100*time.Millisecond, "1 node-down firing n33")
		s.after(2 * minute)
		s.stage("n39", board.Lost)
		s.after(3100*time.Millisecond, "2 node-down firing n39")
		s.lists("1 node-down firing n[1-33]", "2 node-down firing n39")
		for i := range 32 {
			s.stage(fmt.Sprint("n", i+1), board.Ready)
			s.after(second / 2)
		}
		s.after(minute, "1 node-down resolved n[1-32]")
		s.lists("1 node-down firing n33", "2 node-down firing n39")
	})
}

func TestWhichNodesAreDown(t *testing.T) {
	simulate(t, "", func(s *site) {
		s.stage("n40", board.Kernel) // its first boot
		s.stage("n1", board.Lost)    // its agent was killed
		s.after(1500 * time.Millisecond)
		s.stage("n1", board.Ready)
		s.after(6 * minute)
		s.stage("n2", board.Address) // it reset itself, and is never Lost
		s.after(4*second, "1 node-down firing n2")

		s.stop()
		s.start()
		for i := 3; i < 39; i++ { // logins are slow
			s.stage(fmt.Sprint("n", i), board.Ready)
			s.after(2 * second)
		}
		s.stage("n1", board.Ready)
		s.after(20*second, "2 node-down firing n39")
		s.lists("1 node-down firing n2", "2 node-down firing n39")
	})
}

func TestOrderedStopsWakeNobody(t *testing.T) {
	simulate(t, "", func(s *site) {
		order := func(order quiet.Order, nodes ...string) func([]string) error {
			retract, err := quiet.Announce(s.paths, order, nodes, minute)
			s.must(err)
			s.after(second)
			return retract
		}
		order(quiet.Halt, "n1", "n2")
		s.must(order(quiet.Restart, "n2", "n3", "n4", "n5", "n6")([]string{"n2", "n5"}))
		order(quiet.Start, "n7")
		s.stage("n[1-5,7]", board.Lost)
		s.after(second)
		s.stage("n1", board.Ready) // its sshd is not gone yet
		s.after(10*second, "1 node-down firing n[5,7]")
		s.stage("n1", board.Lost)
		s.stage("n3", board.Ready)
		s.after(minute)
		s.stage("n3", board.Lost)
		s.after(minute, "2 node-down firing n3")
		s.after(15*minute, "3 node-down firing n4") // it never came back
		s.stage("n6", board.Lost)                   // it never obeyed
		s.after(minute, "4 node-down firing n6")

		s.kill()
		s.stage("n[8-39]", board.Ready)
		order(quiet.Start, "n1")
		s.after(15 * minute)
		s.after(2*minute, "5 node-down firing n1")
	})
}

func TestAFullDiskDrainsUntilItIsWell(t *testing.T) {
	simulate(t, "alarms: {mount-hung: none}", func(s *site) {
		home := monitor.Gauge{Name: "disk_used", Item: "/home", Value: 99, Shared: true}
		s.measure("n[1-2]", disk("/", 95), disk("/scratch", 95))
		s.measure("n3", disk("/", 5), disk("/boot", 95), home)
		s.after(8 * second)
		s.after(8*second, "1 disk-full firing n[1-3]", fmt.Sprintf(drained, "n[1-2]"))
		s.measure("n1", disk("/", 5)) // unmounted
		s.measure("n2", disk("/", 5), mount("/scratch", 1))
		s.locked(func() {
			s.acting = func(_ context.Context, _ Action, n Notice) error {
				if n.Nodes == "n[1-2]" && !strings.HasSuffix(n.Text, "resolved on n[1-2]; it still fires on n[2-3]") {
					t.Error(n.Text)
				}
				return nil
			}
		})
		s.after(45*second, "1 disk-full resolved n[1-2]", "release n1 for alarm disk-full", fmt.Sprintf(drained, "n2"))
		s.lists("1 disk-full firing n[2-3], no data from n2")

		s.locked(func() { s.slurm = slurm.ErrDown })
		s.measure("n2", disk("/", 5), disk("/scratch", 5))
		s.after(minute, "1 disk-full resolved n2")
		s.lists("1 disk-full firing n3", "disk-full: release failed, and is tried again: "+slurm.ErrDown.Error())
		s.kill()
		s.locked(func() { s.slurm = nil })
		s.after(11*second, "release n2 for alarm disk-full")

		s.locked(func() { s.slurm = slurm.ErrAbsent })
		s.stage("n[1-39]", board.Ready)
		s.measure("n3", disk("/", 95), disk("/boot", 95), home)
		s.after(minute, "2 disk-full firing n3")
		s.lists("1 disk-full firing n3", "2 disk-full firing n3", "disk-full: drain failed, and is tried again: "+slurm.ErrAbsent.Error())
		s.apply(strings.TrimPrefix(usual, named) + "alarms: {disk-full: {drain: true}}")
		s.after(minute)
		s.lists("1 disk-full firing n3", "2 disk-full firing n3")
	})
}

func TestAReadyNodeWithNoSamples(t *testing.T) {
	simulate(t, "", func(s *site) {
		s.locked(func() { s.unsampled = s.set("n[1-3,40]") })
		s.stage("n3", board.Lost)
		s.after(50*second, "1 node-down firing n3")
		s.after(20*second, "2 no-samples firing n[1-2]")
		s.locked(func() { s.unsampled = s.set("n2") })
		s.after(minute, "2 no-samples resolved n1")
		s.apply(usual + "head: {off: [monitor]}")
		s.after(5*minute, "2 no-samples withdrawn n2")
	})
}

func TestADiskThatTurnsReadOnly(t *testing.T) {
	simulate(t, "alarms: {mount-hung: none}", func(s *site) {
		root, data, image := disk("/", 1), mount("/data", 0), mount("/image", 0)
		s.measure("n[1-6]", uptime(100), root, disk("/data", 1), data, image)
		s.after(minute)
		s.measure("n[1-2]", uptime(200), root, data, image)
		s.measure("n3", uptime(200), root, mount("/data", 1))
		s.measure("n4", uptime(5), root, data) // it has booted so
		s.measure("n5", uptime(200), root)
		s.after(minute, "1 disk-failed firing n[1-2]")
		s.measure("n5", uptime(300), root, data) // it was mounted so
		s.kill()
		s.stage("n[1-39]", board.Ready)
		s.after(5 * minute)
		s.lists("1 disk-failed firing n[1-2]")
		s.measure("n1", uptime(900), root, disk("/data", 1), data)
		s.measure("n2", uptime(900), root)
		s.after(2*minute, "1 disk-failed resolved n[1-2]")
	})
}

func TestADiskThatFailedBeforeServeStarted(t *testing.T) {
	simulate(t, "", func(s *site) {
		s.locked(func() { s.failed = map[string][]string{"n1": {"/data"}} })
		s.measure("n[1-2]", uptime(100), disk("/", 1), mount("/data", 0))
		s.after(minute, "1 disk-failed firing n1")
	})
}

func TestNoFlapping(t *testing.T) {
	simulate(t, hot, func(s *site) {
		for range 5 { // never long enough
			s.measure("n1", heat(90))
			s.after(20 * second)
			s.measure("n1", heat(79))
			s.after(5 * second)
		}
		s.measure("n1", heat(90))
		s.after(40*second, "1 hot firing n1")
		random := rand.New(rand.NewPCG(1, 2))
		for range 30 { // about the limit, and at times well for a moment
			s.measure("n1", heat(77+6*random.Float64()))
			s.after(10*second + time.Duration(random.IntN(40))*second)
			s.measure("n1", heat(20))
			s.after(time.Duration(random.IntN(20)) * second)
		}
		s.after(40*second, "1 hot resolved n1")

		var notices []string
		for range 20 { // slowly enough to pass both times
			s.measure("n1", heat(90))
			notices = append(notices, s.during(45*second)...)
			s.measure("n1", heat(20))
			notices = append(notices, s.during(45*second)...)
		}
		if !slices.Equal(notices, []string{"2 hot firing n1"}) {
			t.Error(notices)
		}
	})
}

func TestMissingDataDecidesNothing(t *testing.T) {
	simulate(t, hot, func(s *site) {
		s.measure("n[1-3]", heat(90))
		s.after(10 * second)
		s.measure("n3")
		s.after(minute, "1 hot firing n[1-2]")
		s.measure("n1", heat(20))
		s.after(10 * second)
		s.measure("n1")
		s.measure("n2", disk("/", 1))
		s.after(10 * minute)
		s.lists("1 hot firing n[1-2], no data from n[1-2]")
		s.measure("n1", heat(20))
		s.after(20 * second)
		if s.keeper.dismiss(dismissal{Nodes: "n1"}) == nil {
			t.Error("dismissed one that has data")
		}
		s.must(s.keeper.dismiss(dismissal{Nodes: "n[1-2]"}))
		s.after(20*second, "1 hot withdrawn n2", "1 hot resolved n1")
	})
}

func TestSilences(t *testing.T) {
	simulate(t, "", func(s *site) {
		silence := func(nodes, rule string, length time.Duration) {
			_, err := quiet.AddSilence(s.paths, s.set(nodes), rule, length, "")
			s.must(err)
		}
		silence("n[1-4]", "", 5*minute)
		silence("n[5-6]", "disk-full", time.Hour)
		s.stage("n[1-3,5]", board.Lost)
		s.measure("n6", disk("/", 99))
		s.after(minute, "1 node-down firing n5")
		s.lists("1 node-down firing n[1-3,5]", "2 disk-full silenced n6")
		s.stage("n1", board.Ready)
		_, err := quiet.Unsilence(s.paths, s.set("n2"), "")
		s.must(err)
		s.after(minute, "1 node-down firing n2")
		s.after(4*minute, "1 node-down firing n3")

		_, err = quiet.Unsilence(s.paths, s.set("n6"), "disk-full")
		s.must(err)
		s.after(2*second, "2 disk-full firing n6", fmt.Sprintf(drained, "n6"))
		silence("n6", "", time.Hour)
		s.after(2 * minute)
		s.measure("n6", disk("/", 1))
		s.after(minute, "2 disk-full resolved n6", "release n6 for alarm disk-full")
	})
}

func TestRulesChangeUnderAlarms(t *testing.T) {
	simulate(t, `alarms: {disk-full: {except: "/data/*"}, hot: {when: temperature > 80, nodes: "@gpu"}}`, func(s *site) {
		s.measure("n[2-3]", heat(90), disk("/data/a", 99))
		s.measure("n4", disk("/", 99))
		s.stage("n39", board.Lost)
		s.after(40*second, "1 node-down firing n39", "2 disk-full firing n4", fmt.Sprintf(drained, "n4"), "3 hot firing n2")
		s.apply(strings.Replace(usual, "40", "38", 1) + "alarms: {disk-full: none, hot: {when: temperature > 99}}")
		s.after(40*second, "1 node-down withdrawn n39", "2 disk-full withdrawn n4", "release n4 for alarm disk-full", "3 hot resolved n2")
		s.lists()
	})
}

func TestAKillAtAnyMomentRepeatsAndLosesNothing(t *testing.T) {
	simulate(t, hot, func(s *site) {
		random := rand.New(rand.NewPCG(3, 4))
		var events []string
		for _, degrees := range []float64{90, 20} {
			s.measure("n[1-3]", heat(degrees))
			for _, span := range append(random.Perm(40)[:12], 45, 1, 45) {
				events = append(events, s.during(time.Duration(span)*second)...)
				s.kill()
				s.stage("n[1-39]", board.Ready)
			}
		}
		if want := []string{"1 hot firing n[1-3]", "1 hot resolved n[1-3]"}; !slices.Equal(events, want) {
			t.Errorf("got %q, want %q", events, want)
		}
	})
}

func TestNoticesWaitInOrderForAnActionThatFails(t *testing.T) {
	simulate(t, `alarms: {node-down: {webhook: "http://127.0.0.1/"}}`, func(s *site) {
		s.locked(func() { s.acting = func(context.Context, Action, Notice) error { return errors.New("no\nway") } })
		s.stage("n1", board.Lost)
		s.after(minute)
		s.lists("1 node-down firing n1", "alarm 1, node-down: command was given up after 3 tries: no way",
			"alarm 1, node-down: webhook failed, and is tried again: no way")
		s.stage("n1", board.Ready)
		s.after(minute)
		s.locked(func() {
			s.acting = func(ctx context.Context, _ Action, _ Notice) error { <-ctx.Done(); return ctx.Err() }
		})
		s.after(minute)
		s.locked(func() { s.acting = nil })
		s.kill()
		if got, want := s.during(2*second), []string{"webhook 1 node-down firing n1", "webhook 1 node-down resolved n1"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAHungActionHoldsUpNoOther(t *testing.T) {
	simulate(t, "alarms: {node-down: {mail: root}}", func(s *site) {
		var hung atomic.Int32
		s.locked(func() {
			s.acting = func(ctx context.Context, action Action, _ Notice) error {
				if action == Mail {
					hung.Add(1)
					<-ctx.Done()
				}
				return ctx.Err()
			}
		})
		for i := 1; i < 2*atOnce; i++ {
			s.stage(fmt.Sprint("n", i), board.Lost)
			s.after(65*second, fmt.Sprintf("%d node-down firing n%[1]d", i))
		}
		if hung.Load() != atOnce {
			t.Errorf("%d at once", hung.Load())
		}
	})
}

func TestANodeCannotFillTheStore(t *testing.T) {
	simulate(t, "alarms: {noisy: {when: net_errors > 0, for: 0}}", func(s *site) {
		for round := range 5 {
			var gauges []monitor.Gauge
			for i := range 200 {
				gauges = append(gauges, monitor.Gauge{Name: "net_errors", Item: fmt.Sprint(round, i, strings.Repeat("\xff\n", 5000)), Value: 1})
			}
			s.measure("n1", gauges...)
			s.during(7 * second)
		}
		if size := len(sshtest.Read(t, s.paths.InState(fileName))); size > 64<<10 {
			t.Errorf("%d bytes", size)
		}
	})
}

func TestAStoreThatCannotBeWrittenStopsNoAlarm(t *testing.T) {
	simulate(t, "", func(s *site) {
		path := s.paths.InState(fileName)
		s.must(errors.Join(os.Remove(path), os.Mkdir(path, 0o700)))
		s.stage("n1", board.Lost)
		s.after(5*second, "1 node-down firing n1")
		if r, _ := s.keeper.Report(false); len(r.Failures) != 1 {
			t.Error(r.Failures)
		}
		s.must(os.Remove(path))
		s.after(second)
		s.lists("1 node-down firing n1")
	})
}

func TestADamagedStoreIsKeptAside(t *testing.T) {
	for _, name := range []string{fileName, "quiet.json"} {
		for _, content := range []string{`{"Format": 1,`, `null`, ``, `{"Format": 1, "WereUp": 7, "Silences": [{"nodes": "n[", "until": "2999-01-01T00:00:00Z"}]}`} {
			t.Run(name, func(t *testing.T) {
				simulate(t, "", func(s *site) {
					s.stop()
					s.must(os.WriteFile(s.paths.InState(name), []byte(content), 0o600))
					s.start()
					s.stage("n1", board.Ready)
					s.after(second)
					s.stage("n[2-39]", board.Ready)
					s.stage("n1", board.Lost)
					s.after(5*second, "1 node-down firing n1")
					r, err := s.keeper.Report(false)
					if kept := s.paths.InState(name + ".damaged"); err != nil || !strings.Contains(fmt.Sprint(r.Failures), kept) || sshtest.Read(s, kept) != content {
						s.Error(r.Failures, err)
					}
				})
			})
		}
	}
}

func TestSilencesOutlastDamageUnderServe(t *testing.T) {
	simulate(t, "", func(s *site) {
		_, err := quiet.AddSilence(s.paths, s.set("n1"), "", time.Hour, "")
		s.must(err)
		s.after(second)
		sshtest.WriteTo(s, s.paths.InState("quiet.json"), "{")
		s.after(second)
		if r, err := s.keeper.Report(false); err != nil || len(r.Silences) != 1 || len(r.Failures) != 1 {
			s.Error(r, err)
		}
	})
}

func TestANewerStoreIsRefused(t *testing.T) {
	for _, name := range []string{fileName, "quiet.json"} {
		k := &Keeper{Paths: paths.In(t.TempDir())}
		sshtest.WriteTo(t, k.Paths.InState(name), `{"Format": 2, "WereUp": 7}`)
		if err := k.Open(); err == nil || !strings.Contains(err.Error(), "newer Huddle") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
