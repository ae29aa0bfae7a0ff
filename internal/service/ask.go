package service

import (
	"context"
	"errors"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
)

// The messages of a service that only answers questions.
const (
	kindQuestion link.Kind = iota
	kindPiece
	kindEnd // why the answer failed, or nothing
)

// answerPatience is how long a node that is alive may take over each piece.
const answerPatience = time.Minute

// Ask puts a question to a service that is served by Answer, and passes each piece
// of the answer to take. If all goes well, the stream can be asked again.
func Ask[Piece any](ctx context.Context, stream *link.Stream, question any, take func(Piece) error) Outcome {
	if err := context.Cause(ctx); err != nil {
		return Outcome{Err: err}
	}
	defer context.AfterFunc(ctx, func() { stream.Close(context.Cause(ctx)) })()
	patience := time.AfterFunc(answerPatience, func() { stream.Close(TimedOut(answerPatience)) })
	defer patience.Stop()
	if err := stream.SendJSON(kindQuestion, question); err != nil {
		return Outcome{Err: err}
	}
	for {
		m, err := stream.Recv()
		switch {
		case err != nil:
		case m.Kind == kindPiece:
			var piece Piece
			if err = m.Decode(&piece); err == nil {
				err = take(piece)
			}
		case m.Kind != kindEnd:
			err = m.Unexpected()
		case len(m.Data) > 0:
			err = Failure{errors.New(string(m.Data[:min(len(m.Data), link.MaxReason)]))}
		default:
			return Outcome{Started: true}
		}
		if err != nil {
			return Outcome{Started: true, Err: err}
		}
		patience.Reset(answerPatience)
	}
}

// Answer serves questions until the stream ends. An error from answer reaches the
// root as a Failure.
func Answer[Question any](stream *link.Stream, answer func(question Question, send func(piece any) error) error) error {
	send := func(piece any) error { return stream.SendJSON(kindPiece, piece) }
	for {
		var question Question
		if err := stream.RecvJSON(kindQuestion, &question); err != nil {
			return err
		}
		var failure []byte
		if err := answer(question, send); err != nil {
			failure = []byte(err.Error())
		}
		if err := stream.Send(kindEnd, failure); err != nil {
			return err
		}
	}
}
