package metrics

// Rates are what happened between two samples.
type Rates struct {
	// CPU is the percentage of all cores' time that was neither idle nor iowait.
	CPU float64
	// Received and Sent are bytes a second. They cover the physical interfaces if
	// there are any, since bonds, bridges and VLANs count the same bytes again.
	Received, Sent float64
}

// Since returns nil if the samples cannot be compared, as after a reboot. An interface
// that is new, or whose counters went back, is left out.
func (s Sample) Since(before Sample) *Rates {
	seconds := s.Uptime - before.Uptime
	if s.Boot != before.Boot || seconds < 0.005 {
		return nil
	}
	busy, idle := s.Busy-before.Busy, s.Idle-before.Idle // iowait is known to step back
	total := busy + max(idle, 0)
	if sane := busy >= 0 && idle > -seconds && total > 0 && total < 1e18; !sane || s.Cores != before.Cores {
		return nil
	}
	rates := &Rates{CPU: 100 * busy / total}
	earlier := make(map[string]Interface, len(before.Interfaces))
	for _, i := range before.Interfaces {
		earlier[i.Name] = i
	}
	for _, now := range s.Interfaces {
		then, known := earlier[now.Name]
		if known && now.Physical == s.Interfaces[0].Physical && now.Received >= then.Received && now.Sent >= then.Sent {
			rates.Received += float64(now.Received-then.Received) / seconds
			rates.Sent += float64(now.Sent-then.Sent) / seconds
		}
	}
	return rates
}

// MemoryUsed is the bytes that are not available, which is what free(1) calls used.
func (s Sample) MemoryUsed() uint64 { return s.Memory.Total - min(s.Memory.Available, s.Memory.Total) }

// MemoryPercent is MemoryUsed as a share of all.
func (s Sample) MemoryPercent() float64 {
	return 100 * float64(s.MemoryUsed()) / float64(max(s.Memory.Total, 1))
}
