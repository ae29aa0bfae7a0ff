package main

// The energy groups are fast, resonance, and two thermal ones.
const groups = 4

// A spectrum has a value for each group.
type spectrum [groups]float64

// A material has macroscopic cross-sections, in 1/cm. Scattering is isotropic.
type material struct {
	absorption spectrum
	nuFission  spectrum
	chi        spectrum         // the share of fission neutrons born in each group
	scatter    [groups]spectrum // [from][to]
}

// These numbers are made up, to behave roughly like enriched oxide and light water.
// They come from no evaluated library, and describe no reactor.
var (
	oxide = material{
		absorption: spectrum{0.010, 0.075, 0.14, 0.32},
		nuFission:  spectrum{0.018, 0.035, 0.21, 0.56},
		chi:        spectrum{0.98, 0.02, 0, 0},
		scatter: [groups]spectrum{
			{0.27, 0.003, 0, 0},
			{0, 0.45, 0.003, 0},
			{0, 0, 0.36, 0.03},
			{0, 0, 0.04, 0.38},
		},
	}
	water = material{
		absorption: spectrum{0.0003, 0.001, 0.008, 0.02},
		scatter: [groups]spectrum{
			{0.17, 0.06, 0.0003, 0},
			{0, 0.52, 0.09, 0.01},
			{0, 0.002, 0.75, 0.45},
			{0, 0, 0.25, 1.9},
		},
	}
)

func (m *material) total() spectrum {
	total := m.absorption
	for from, row := range m.scatter {
		for _, part := range row {
			total[from] += part
		}
	}
	return total
}

func (s spectrum) dot(other spectrum) (sum float64) {
	for g := range s {
		sum += s[g] * other[g]
	}
	return sum
}
