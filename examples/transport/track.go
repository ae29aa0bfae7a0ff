package main

import "math"

// An azimuth is a direction whose tangent is rise/run. Since that is a fraction, a ray that
// the cell's walls reflect comes back to its start, after 2(rise+run) chords.
type azimuth struct{ rise, run int }

func (a azimuth) angle() float64 { return math.Atan2(float64(a.rise), float64(a.run)) }

// azimuthNear finds the simplest fraction within slack of an angle, and so the shortest cycle.
func azimuthNear(angle, slack float64) azimuth {
	below, above := azimuth{0, 1}, azimuth{1, 0}
	for {
		between := azimuth{below.rise + above.rise, below.run + above.run}
		switch off := between.angle() - angle; {
		case off < -slack:
			below = between
		case off > slack:
			above = between
		default:
			return between
		}
	}
}

// A track is one whole cycle of a reflected ray. The flux that leaves one of its chords enters
// the next, so no boundary flux passes between tracks, and any rank can sweep any of them.
type track struct {
	azimuth
	family int     // which of the azimuths it has
	start  float64 // how far along the bottom wall
	weight float64 // its width, times the share of the circle that one of its directions stands for
}

// layTracks covers the cell at so many azimuths a quadrant, with tracks no further apart than spacing.
func layTracks(pitch float64, angles int, spacing float64) (tracks []track) {
	const quadrant = math.Pi / 2
	step := quadrant / float64(angles)
	azimuths, edges := make([]azimuth, angles), make([]float64, angles+1)
	for i := range azimuths {
		azimuths[i] = azimuthNear((float64(i)+0.5)*step, step/10)
		if i > 0 {
			edges[i] = (azimuths[i-1].angle() + azimuths[i].angle()) / 2
		}
	}
	edges[angles] = quadrant
	for i, a := range azimuths {
		gap := pitch / math.Hypot(float64(a.rise), float64(a.run)) // the width that this azimuth's cycles divide
		cycles := math.Ceil(gap / spacing)
		weight := gap / cycles * (edges[i+1] - edges[i]) / (2 * math.Pi)
		for j := range int(cycles) {
			// The half keeps every track out of the corners.
			tracks = append(tracks, track{a, i, (float64(j) + 0.5) / cycles * pitch / float64(a.rise), weight})
		}
	}
	return tracks
}

// trace follows the track once round, and calls visit for each region that it crosses.
func (t track) trace(pitch float64, m mesh, visit func(region int, length float64)) {
	wall := pitch / 2
	x, y := t.start-wall, -wall
	v, u := math.Sincos(t.angle())
	for range 2 * (t.rise + t.run) {
		toSide, toEnd := (math.Copysign(wall, u)-x)/u, (math.Copysign(wall, v)-y)/v
		length := min(toSide, toEnd)
		m.cut(x, y, u, v, length, visit)
		x, y = x+length*u, y+length*v
		if toSide < toEnd {
			u = -u
		} else {
			v = -v
		}
	}
}
