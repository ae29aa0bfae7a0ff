package accounts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/link"
	"github.com/huddle-hpc/huddle/internal/service"
	"github.com/huddle-hpc/huddle/internal/service/proc"
)

// Name is that of the service that says how users stand on a node.
const Name = "accounts"

const (
	// homePatience is how long a server of homes may take.
	homePatience = time.Second
	// MostAsked is how many users one Question may have.
	MostAsked = 200

	mostRemarks, longestRemark = 16, 300
)

// A Question is about users who have just come or gone.
type Question struct{ Added, Removed []User }

// A Surveyor answers for this machine.
type Surveyor struct{ Table *proc.Table }

// Remarks says what an administrator would not expect: a home that is missing, an account that is
// still there, or processes that still run. Equal machines give equal remarks.
func (s Surveyor) Remarks(q Question) (remarks []string, _ error) {
	if remark := missingHome(q.Added); remark != "" {
		remarks = append(remarks, remark)
	}
	if q.Removed == nil {
		return remarks, nil
	}
	users, err := ReadTable("/", "passwd")
	if err != nil {
		return nil, err
	}
	listing, err := s.Table.List(proc.Query{})
	for _, u := range q.Removed {
		if row := users.ByName[u.Name]; row != nil && row.ID == u.UID {
			remarks = append(remarks, u.Name+" can still log in: the account is not one that Huddle made, or could not be removed")
		}
		var programs []string
		for _, p := range listing.Processes {
			if p.UID == int64(u.UID) && p.State != "Z" {
				programs = append(programs, p.Name)
			}
		}
		if slices.Sort(programs); programs != nil {
			remarks = append(remarks, fmt.Sprintf("%s (uid %d) still runs %.200s", u.Name, u.UID, strings.Join(slices.Compact(programs), ", ")))
		}
	}
	return remarks, err
}

func missingHome(users []User) string {
	found := make(chan string, 1)
	go func() {
		defer close(found)
		for _, u := range users {
			if _, err := os.Stat(u.Home); errors.Is(err, fs.ErrNotExist) {
				found <- "has no " + u.Home + ", so logins fail: mount the shared homes there"
				return
			}
		}
	}()
	select {
	case remark := <-found:
		return remark
	case <-time.After(homePatience):
		return "the server of the homes has not answered yet"
	}
}

// Serve is the node's side of Survey.
func (s Surveyor) Serve(stream *link.Stream) error {
	return service.Answer(stream, func(q Question, send func(any) error) error {
		remarks, err := s.Remarks(q)
		return errors.Join(err, send(remarks))
	})
}

// Survey asks a node for its remarks.
func Survey(ctx context.Context, stream *link.Stream, q Question) (remarks []string, _ error) {
	outcome := service.Ask(ctx, stream, q, func(said []string) error {
		remarks = nil
		for i, remark := range said {
			if i == mostRemarks {
				remarks = append(remarks, fmt.Sprint("and ", len(said)-i, " more"))
				break
			}
			remarks = append(remarks, remark[:min(len(remark), longestRemark)])
		}
		return nil
	})
	return remarks, outcome.Err
}
