package api

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"syscall"

	"github.com/huddle-hpc/huddle/internal/slurm"
)

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// Errorf returns an error that is answered with a status. The text is shown to the user as it is.
func Errorf(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

// Status is that with which an error is answered.
func Status(err error) int {
	given, isGiven := errors.AsType[statusError](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case isGiven:
		return given.status
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusNotFound
	case errors.Is(err, fs.ErrPermission):
		return http.StatusForbidden
	case errors.Is(err, fs.ErrExist):
		return http.StatusConflict
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return http.StatusInsufficientStorage
	case errors.Is(err, slurm.ErrAbsent), errors.Is(err, slurm.ErrDown):
		return http.StatusServiceUnavailable
	}
	return http.StatusUnprocessableEntity
}

// Failure is the body of every error.
type Failure struct {
	Error string `json:"error"`
}

// Fail answers with an error.
func Fail(w http.ResponseWriter, err error) {
	if Status(err) == http.StatusUnauthorized { // RFC 9110 wants a challenge with it
		w.Header().Set("WWW-Authenticate", `Bearer realm="huddle"`)
	}
	_ = write(w, Status(err), Failure{err.Error()}) // the caller may be gone
}

// WithErrors gives a request that matches no route an error like any other.
func WithErrors(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			Fail(w, Errorf(http.StatusNotFound, "there is no route %s %.200s", r.Method, r.URL.Path))
			return
		}
		mux.ServeHTTP(w, r)
	})
}
