package fleet

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/huddle-hpc/huddle/internal/connect"
)

func TestSlowIsToldFromOffByTheErrorsType(t *testing.T) {
	long := time.Now().Add(-connect.DefaultTimeout)
	if isSlow(fmt.Errorf("timed out %w", connect.ErrConnecting), long) {
		t.Error("a node that is off is slow")
	}
	if !isSlow(errors.New("its profile said: stuck while connecting to LDAP"), long) {
		t.Error("a node's own words make it one that is off")
	}
}
