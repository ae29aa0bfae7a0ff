package connect

import (
	"errors"
	"strings"
)

// ErrWrongSecret says that a server turned down a password or another answer.
var ErrWrongSecret = errors.New("the password or answer was not accepted")

// IsWrongSecret reports whether trying a login again would count towards locking the
// account. It goes by the text, which is all that is left of an agent's error.
func IsWrongSecret(err error) bool {
	text := err.Error()
	return strings.Contains(text, ErrWrongSecret.Error()) || strings.Contains(text, errPasswordRefused.Error()) || strings.Contains(text, sudoOneTry)
}
