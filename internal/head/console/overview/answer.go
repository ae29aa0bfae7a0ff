package overview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/huddle-hpc/huddle/internal/head/console/api"
	"github.com/huddle-hpc/huddle/internal/head/monitor"
	"github.com/huddle-hpc/huddle/internal/head/monitor/gauges"
)

const longestQuery = 8 << 10

// A question is all that a shared answer may depend on.
type question struct {
	url.Values
	node   string
	viewer viewer
}

// A viewer is what decides whose jobs and command lines a caller sees.
type viewer struct {
	admin bool
	uid   int // 0 for none
}

func viewerOf(r *http.Request) viewer {
	if who := api.Who(r); who.Role == api.Admin {
		return viewer{admin: true}
	} else if who.Role == api.Member {
		return viewer{uid: who.UID}
	}
	return viewer{}
}

// anybody is for an answer that is the same for all.
func anybody(*http.Request) viewer { return viewer{} }

func (v viewer) sees(owner int) bool { return v.admin || v.uid != 0 && v.uid == owner }

type answerKey struct {
	path, query string
	viewer      viewer
}

// answers are JSON in gzip.
type answers = shared[answerKey, []byte]

// answer makes a handler that takes some parameters, and refuses others, which are typos.
func answer(kept *answers, whom func(*http.Request) viewer, build func(question) (any, error), parameters ...string) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		values, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil || len(r.URL.RawQuery) > longestQuery {
			return api.Errorf(http.StatusBadRequest, "the query is malformed, or longer than %d bytes", longestQuery)
		}
		for name, given := range values {
			if !slices.Contains(parameters, name) {
				return api.Errorf(http.StatusBadRequest, "there is no parameter %.40q; this route takes %s", name, cmp.Or(strings.Join(parameters, ", "), "none"))
			} else if len(given) > 1 {
				return api.Errorf(http.StatusBadRequest, "%s is given twice; put commas between its values", name)
			}
		}
		q := question{values, r.PathValue("name"), whom(r)}
		packed, err := kept.get(api.Who(r).Name, answerKey{r.URL.Path, values.Encode(), q.viewer}, func([]byte) ([]byte, error) {
			body, err := build(q)
			if err != nil {
				return nil, err
			}
			return pack(body)
		})
		if err != nil {
			return err
		}
		return send(w, r, packed)
	}
}

var packers = sync.Pool{New: func() any {
	packer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return packer
}}

func pack(body any) ([]byte, error) {
	var packed bytes.Buffer
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	packer.Reset(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(body), packer.Close())
	return packed.Bytes(), err
}

func send(w http.ResponseWriter, r *http.Request, packed []byte) (err error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Add("Vary", "Accept-Encoding")
	body := io.Reader(bytes.NewReader(packed))
	if monitor.TakesGzip(r.Header.Get("Accept-Encoding")) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Length", strconv.Itoa(len(packed)))
	} else if body, err = gzip.NewReader(body); err != nil {
		return err
	}
	_, err = io.Copy(w, body)
	return err
}

// gauges returns those that are asked for, or nil for all.
func (q question) gauges() ([]string, error) {
	if !q.Has("gauges") {
		return nil, nil
	}
	names := strings.Split(q.Get("gauges"), ",")
	for _, name := range names {
		if gauges.Index(name) < 0 {
			return nil, api.Errorf(http.StatusBadRequest, "there is no gauge %.40q; choose from %s", name, strings.Join(gauges.List(), ", "))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
