package gauge

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Linpack is what hpcc says of its HPL part.
type Linpack struct {
	Flops   float64 `json:"flops"`
	Seconds float64 `json:"seconds"`
	// Residual is text, since a faulty machine can make it "nan".
	Residual string `json:"residual"`
	Passed   bool   `json:"passed"`
}

// makeWorkplace makes the folder of hpcc's first rank, which alone reads and writes files.
func makeWorkplace(input string) (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(parent, "huddle-hpl-")
	if err != nil {
		return "", err
	}
	return folder, os.WriteFile(folder+"/hpccinf.txt", []byte(input), 0o600)
}

func removeWorkplace(folder string) {
	if os.RemoveAll(folder) != nil { // a rank that is being ended may have made its report anew
		_ = os.RemoveAll(folder)
	}
}

func collect(folder string) (Linpack, error) {
	report, err := os.ReadFile(folder + "/hpccoutf.txt")
	if err != nil {
		return Linpack{}, errors.New("hpcc wrote no report")
	}
	return parseReport(string(report))
}

func parseReport(report string) (l Linpack, err error) {
	_, section, _ := strings.Cut(report, "Begin of HPL section.")
	for line := range strings.Lines(section) {
		switch fields := strings.Fields(line); {
		case len(fields) == 7 && strings.HasPrefix(line, "WR"): // variant, N, NB, P, Q, time, Gflops
			l.Seconds, _ = strconv.ParseFloat(fields[5], 64)
			l.Flops, _ = strconv.ParseFloat(fields[6], 64)
			l.Flops *= 1e9
		case len(fields) == 4 && strings.HasPrefix(line, "||Ax-b||") && fields[2] == "......":
			l.Residual, l.Passed = fields[1], fields[3] == "PASSED"
		case len(fields) == 3 && strings.HasPrefix(line, "||Ax-b||") && fields[1] == "......": // the figure fills its column
			l.Residual = fields[0][strings.LastIndexByte(fields[0], '=')+1:]
		}
	}
	if l.Residual == "" {
		return l, errors.New("hpcc's report has no result of HPL; memory or disk space may have run out")
	}
	return l, nil
}
