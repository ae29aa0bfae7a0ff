package main

// A sharing says which of so many ranks sweeps tracks[i].
type sharing func(tracks []track, i, ranks int) int

var sharings = map[string]sharing{
	"blocks":      func(tracks []track, i, ranks int) int { return i * ranks / len(tracks) },
	"round-robin": func(_ []track, i, ranks int) int { return i % ranks },
	"angle":       func(tracks []track, i, ranks int) int { return tracks[i].family % ranks },
}

func (owner sharing) tracksOf(rank, ranks int, tracks []track) (own []track) {
	for i, t := range tracks {
		if owner(tracks, i, ranks) == rank {
			own = append(own, t)
		}
	}
	return own
}
