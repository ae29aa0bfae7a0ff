package main

import (
	"math"
	"slices"
)

// A cell is a square of moderator with a fuel pin at its centre, the origin. Lengths are in cm.
type cell struct {
	pitch, radius   float64
	fuel, moderator *material
}

var pinCell = cell{pitch: 1.3, radius: 0.45, fuel: &oxide, moderator: &water}

// A region is a ring, or what the square leaves of one. The source is taken to be flat within it.
type region struct {
	*material
	outer float64 // radius
	sigma spectrum
}

// A mesh lists regions from the centre outwards.
type mesh []region

// divide cuts the fuel into rings of equal area, and the moderator, out to the corners, into as many of equal width.
func (c cell) divide(rings int) mesh {
	m := make(mesh, 2*rings)
	for i := range rings {
		part := float64(i+1) / float64(rings)
		m[i] = region{c.fuel, c.radius * math.Sqrt(part), c.fuel.total()}
		m[rings+i] = region{c.moderator, c.radius + part*(c.pitch/math.Sqrt2-c.radius), c.moderator.total()}
	}
	return m
}

// cut calls visit for each piece of a chord, in order. The chord starts at (x, y), in the direction (u, v).
func (m mesh) cut(x, y, u, v, length float64, visit func(region int, length float64)) {
	nearest, miss := -(x*u + y*v), x*v-y*u // where the line passes the centre, and at what distance
	circles := m[:len(m)-1]
	ends := append(make([]float64, 0, 2*len(m)), length)
	for _, circle := range circles {
		if squared := circle.outer*circle.outer - miss*miss; squared > 0 {
			ends = append(ends, nearest-math.Sqrt(squared), nearest+math.Sqrt(squared))
		}
	}
	slices.Sort(ends)
	from := 0.0
	for _, to := range ends {
		if to <= from || to > length {
			continue
		}
		middle, inside := math.Hypot((from+to)/2-nearest, miss), 0
		for inside < len(circles) && circles[inside].outer <= middle {
			inside++
		}
		visit(inside, to-from)
		from = to
	}
}
