package mp

import "math/bits"

// maxTeam is how many ranks of a node go through one leader. In a flat team each rank runs
// once for each collective, which matters most when they take turns on a core.
const maxTeam = 8

const nobody = -1

// A pattern is a rank's part in the exchange with which every collective begins: followers
// report to leaders, a power of two of leaders swap in a butterfly, and the result goes back.
//
// It depends only on the layout, never on the call. So ranks that disagree about the call
// still meet, and none gets through unless all agree.
type pattern struct {
	leader    int // nobody for a rank in the butterfly
	followers []int
	partners  []int
}

func newPattern(self, size int, nodeOf func(rank int) string) pattern {
	p := pattern{leader: nobody}
	follow := func(follower, leader int) {
		if follower == self {
			p.leader = leader
		} else if leader == self {
			p.followers = append(p.followers, follower)
		}
	}
	var leaders []int
	teams := map[string][]int{}
	for rank := range size {
		team := teams[nodeOf(rank)]
		if len(team) == 0 || len(team) == maxTeam || size == 2 {
			team, leaders = nil, append(leaders, rank)
		} else {
			follow(rank, team[0])
		}
		teams[nodeOf(rank)] = append(team, rank)
	}
	core := 1 << (bits.Len(uint(len(leaders))) - 1)
	for i, rank := range leaders {
		if i >= core {
			follow(rank, leaders[i-core])
		}
		for bit := 1; rank == self && i < core && bit < core; bit *= 2 {
			p.partners = append(p.partners, leaders[i^bit])
		}
	}
	return p
}
