package plot

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/huddle-hpc/huddle/internal/job/gauge"
)

func TestTextStaysTextAndTheSlowestAreShown(t *testing.T) {
	const markup = `<a b="c">&`
	r := &gauge.Run{
		Kind: gauge.Net, Tolerance: 20, Setting: markup, Findings: []string{markup + "\x00\xff"}, Medians: map[string]float64{"send": 1e9},
		Sweep: &gauge.Sweep{Between: [2]string{markup, "n1"}, Points: []gauge.Point{{Bytes: 1, Seconds: 1e-5}}},
	}
	for i := range 1000 {
		r.Nodes = append(r.Nodes, gauge.Node{Name: fmt.Sprint("n", i), Values: map[string]float64{"send": 1e9}})
	}
	r.Nodes[700] = gauge.Node{Name: markup, Verdict: gauge.Slow, Values: map[string]float64{"send": 1e8}}
	var image struct {
		Texts []string `xml:"text"`
	}
	svg := SVG(r)
	if err := xml.Unmarshal(svg, &image); err != nil {
		t.Fatal(err)
	}
	at := slices.Index(image.Texts, markup)
	if at < 0 || image.Texts[at+1] != "100 Mbit/s, slow" || len(image.Texts) > 200 || strings.Contains(string(svg), "NaN") {
		t.Errorf("%s", svg)
	}
}

// Any saved run that is accepted can be compared with, stored again and drawn.
func FuzzSavedRun(f *testing.F) {
	f.Add(`{"format":1,"bench":"net","tolerance":20,"nodes":[{"node":"n1","verdict":"ok","values":{"send":1e9}}],"medians":{"send":1e9},
		"sweep":{"between":["a","b"],"points":[{"bytes":1,"seconds":1e-5}]},"hpl":{"flops":5}}`)
	f.Fuzz(func(t *testing.T, text string) {
		earlier, err := gauge.Decode(strings.NewReader(text), gauge.Net)
		if err != nil {
			return
		}
		r := &gauge.Run{Format: 1, Kind: gauge.Net, Tolerance: 20, Nodes: []gauge.Node{{Name: "n1", Values: map[string]float64{"send": 1e8}}},
			Sweep: &gauge.Sweep{Points: []gauge.Point{{Bytes: 1, Seconds: 1e-4}}}}
		r.Compare(earlier)
		r.Tables()
		svg := SVG(r)
		if _, err := r.Encode(); err != nil || xml.Unmarshal(svg, new(struct{})) != nil || bytes.Contains(svg, []byte(`"MNaN`)) {
			t.Errorf("%v: %s", err, svg)
		}
	})
}
