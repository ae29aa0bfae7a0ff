package report

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/huddle-hpc/huddle/cluster"
	"github.com/huddle-hpc/huddle/internal/spool"
)

// JSON prints one object a node, on one line, as the node ends.
type JSON struct {
	Console *Console
	holder
}

// Done implements Printer.
func (j *JSON) Done(result cluster.Result) {
	outputs := j.running.close(result.Node)
	if outputs == nil {
		outputs = []*spool.Buffer{j.store.NewBuffer(), j.store.NewBuffer()}
	}
	j.Console.Out.Print(func(out *bufio.Writer) error { return writeResult(out, 0, result, nil, outputs) })
}

// writeResult writes the object of a command. Only a farm's has a task and its text.
func writeResult(out *bufio.Writer, task int, result cluster.Result, text *spool.Buffer, outputs []*spool.Buffer) error {
	record := struct {
		Task    int           `json:"task,omitempty"`
		Node    string        `json:"node"`
		State   cluster.State `json:"state"`
		Exit    *int          `json:"exit"`
		Signal  *string       `json:"signal"`
		Error   *string       `json:"error"`
		Seconds float64       `json:"seconds"`
		Via     []string      `json:"via,omitempty"`
	}{Task: task, Node: result.Node, State: result.State, Seconds: seconds(result), Via: result.Via}
	if result.Exit >= 0 {
		record.Exit = &result.Exit
	}
	if result.Signal != "" {
		record.Signal = &result.Signal
	}
	if result.Err != nil {
		record.Error = new(result.Err.Error())
	}
	head, err := json.Marshal(record)
	if err != nil {
		return err
	}
	// The outputs may be too large for memory, so they are streamed into the object.
	out.Write(head[:len(head)-1])
	defer out.WriteString("}\n")
	if text != nil {
		err = writeField(out, "text", text)
	}
	return errors.Join(err, writeField(out, "stdout", outputs[0]), writeField(out, "stderr", outputs[1]))
}

func seconds(result cluster.Result) float64 {
	return float64((result.Login + result.Duration).Microseconds()) / 1e6
}

// Finish implements Printer.
func (j *JSON) Finish() { j.store.Close() }

var errNotText = errors.New("not UTF-8")

func writeField(out *bufio.Writer, name string, value *spool.Buffer) error {
	defer value.Reset()
	defer out.WriteByte('"')
	err := eachPiece(value, func(piece []byte) error {
		if !utf8.Valid(piece) {
			return errNotText
		}
		return nil
	})
	if errors.Is(err, errNotText) {
		fmt.Fprintf(out, `,"%s_base64":"`, name)
		encoder := base64.NewEncoder(base64.StdEncoding, out)
		defer encoder.Close()
		_, err := value.WriteTo(encoder)
		return err
	}
	fmt.Fprintf(out, `,"%s":"`, name)
	return eachPiece(value, func(piece []byte) error {
		quoted, err := json.Marshal(string(piece))
		if err == nil {
			_, err = out.Write(quoted[1 : len(quoted)-1])
		}
		return err
	})
}

// eachPiece cuts text only between characters.
func eachPiece(text *spool.Buffer, use func([]byte) error) error {
	piece := make([]byte, min(text.Len(), 64<<10))
	for offset := int64(0); offset < text.Len(); {
		n, err := text.ReadAt(piece, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if offset+int64(n) < text.Len() {
			for n--; n > len(piece)-utf8.UTFMax && !utf8.RuneStart(piece[n]); {
				n--
			}
		}
		if err := use(piece[:n]); err != nil {
			return err
		}
		offset += int64(n)
	}
	return nil
}
