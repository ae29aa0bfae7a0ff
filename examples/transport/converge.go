package main

import "math"

// window is how many iterations are taken together, so that a change that passes through zero deceives nobody.
const window = 10

// A history holds the largest relative change that each iteration made.
type history []float64

// remaining estimates how far the answer has yet to move. The last change alone would say
// too little: if changes shrink by 1% an iteration, a hundred times as much is still to come.
// So this sums the geometric series that the last two windows begin.
func (h history) remaining() float64 {
	if len(h) < 2*window {
		return math.Inf(1)
	}
	var earlier, recent float64
	for i := len(h) - window; i < len(h); i++ {
		earlier, recent = earlier+h[i-window], recent+h[i]
	}
	switch {
	case recent == 0:
		return 0
	case recent < earlier:
		return recent / (1 - recent/earlier)
	default:
		return math.Inf(1)
	}
}
