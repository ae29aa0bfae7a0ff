package runs

import (
	"slices"
	"strings"
	"testing"
)

func FuzzOutputIsTheSameHoweverItArrives(f *testing.F) {
	f.Add("one\r\n10%\r20%\rtwo\n\nthree", uint8(3))
	f.Add(strings.Repeat("€", longestLine), uint8(200))
	f.Fuzz(func(t *testing.T, output string, step uint8) {
		read := func(size int) []Line {
			all := newTranscript()
			w := all.writer(t.Context(), 0, "stdout")
			for piece := range slices.Chunk([]byte(output), size) {
				_, _ = w.Write(piece)
			}
			all.finish(0)
			return all.since(0).Lines
		}
		whole, inPieces := read(len(output)+1), read(int(step)+1)
		if slices.ContainsFunc(inPieces, func(l Line) bool { return len(l.Text) > longestLine+1 || strings.ContainsAny(l.Text, "\r\n") }) {
			t.Fatalf("%+v", inPieces)
		}
		// The start of a long line may have been passed on before a carriage return takes it back.
		if (len(output) <= longestLine || !strings.Contains(output, "\r")) && !slices.Equal(whole, inPieces) {
			t.Fatalf("whole: %+v\nin pieces: %+v", whole, inPieces)
		}
	})
}
