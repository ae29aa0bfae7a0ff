package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheConsoleHasTLSOffLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "127.0.0.1:9874 127.0.0.1:9875 false ",
		"listen: localhost:8000":        "127.0.0.1:8000 127.0.0.1:8001 false ",
		`listen: ":443"`:                "0.0.0.0:443 0.0.0.0:444 true ",
		"listen: 10.0.0.1":              "10.0.0.1:9874 10.0.0.1:9875 true ",
		"apps_listen: 10.0.0.1":         "127.0.0.1:9874 10.0.0.1:9875 true ",
		"listen: 10.0.0.1, tls: no":     "10.0.0.1:9874 10.0.0.1:9875 false ",
		"certificate: /etc/both.pem":    "127.0.0.1:9874 127.0.0.1:9875 true ",
		`url: "HTTPS://Head.Test:443/"`: "127.0.0.1:9874 127.0.0.1:9875 false https://head.test",
	} {
		c, err := loadQueues(t, "console: {"+text+"}")
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := fmt.Sprintf("%v %v %v %s", c.Console.Listen, c.Console.AppsListen, c.Console.TLS, c.Console.URL); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestAConsoleOfNoneListensNowhere(t *testing.T) {
	for text, listens := range map[string]bool{"": true, "console:": true, "console: none": false, "console: {listen: none}": false} {
		if c, err := loadQueues(t, text); err != nil || c.Console.Listen.IsValid() != listens {
			t.Errorf("%q: %v, or it listens otherwise", text, err)
		}
	}
}

func TestABadConsoleIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"url: head.test":                                      `:4: url: "head.test" is not an address`,
		"url: https://head.test/huddle":                       "with no path",
		"key: /etc/key.pem":                                   ":4: the console's key needs a certificate",
		"apps_listen: 9874":                                   ":4: apps_listen needs another port",
		"sign_on: {secret_file: /etc/secret}":                 ":4: sign_on needs",
		"sign_on: {admins: wheel}":                            ":4: sign_on needs",
		"url: https://a.test\n  apps_url: https://a.test:443": ":5: apps_url must differ",
		"sign_on:\n    members: a, b":                         "is not one group",
		"apps_listen: none":                                   "apps_listen needs an address",
		"upload_limit: none":                                  "upload_limit needs a size",
		"url: https://a.test\n  apps_url: https://b.test":     ":5: without sign_on",
	} {
		if _, err := loadQueues(t, "console:\n  "+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
}
