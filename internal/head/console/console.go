// Package console is the web console.
package console
