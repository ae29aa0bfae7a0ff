package inventory

import (
	"fmt"
	"strings"
	"testing"
)

func TestWaysToSaveATable(t *testing.T) {
	const plain = "name,mac,address,bmc\nn1,52:54:00:00:00:0a,10.0.1.1,10.2.1.1\n"
	wide := "\xff\xfe"
	for _, r := range strings.ReplaceAll(plain, ",", "\t") {
		wide += string(r) + "\x00"
	}
	for _, text := range []string{
		plain, wide, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
		"sep=;\n" + strings.ReplaceAll(plain, ",", ";"), "Rack 2,,,\n,,,\n" + plain + "\n,,,\n# a 19\" rack", "#" + plain,
		"n1 52-54-00-00-00-0A   10.0.1.1 10.2.1.1", "n1,10.0.1.1/16,10.2.1.1,5254.0000.000a",
		"Notes;BMC IP;\"IP address\" ; Host name;MAC_Address\n\"caf\xe9, a;b\nc\";10.2.1.1;\u00a010.0.1.1; n1 ;52540000000A;",
	} {
		table, err := Read("f", strings.NewReader(text))
		if err != nil || len(table.rows) != 1 || fmt.Sprint(table.rows[0].cells) != "map[address:10.0.1.1 bmc:10.2.1.1 mac:52:54:00:00:00:0a name:n1]" {
			t.Errorf("%q: %v, %v", text, table, err)
		}
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "f lists no machines",
		"name,mac\nn1,5.254E+11":               `f:2: "5.254E+11" is not a MAC`,
		"name,ip,address\nn1,10.0.1.1":         "f:1: two columns hold the address",
		"name,ip\nn1,10.0.1.1,x":               `f:2: "x" has no heading`,
		"name,ip\nn[1-2],10.0.1.1":             `f:2: "n[1-2]" is not a host name`,
		"name,ip\n,10.0.1.1":                   "f:2: this row has no name",
		"n1,10.0.1.1\n\nn2,10.0.1.1":           "f:3: the address 10.0.1.1 is also on line 1",
		"n1,525400000001\nn2,5254.0000.0001":   "f:2: the mac 52:54:00:00:00:01 is also on line 1",
		"n1,525400000001,,10.2.1.1":            "f:1: after an empty cell",
		"n1,,,10.2.1.1":                        "f:1: after an empty cell",
		"rack,name,ip\n#2,n1,10.0.1.1":         `f:2: "#2" could start a comment`,
		"n1,a,b":                               `f:1: cannot tell what "b" is`,
		"name,bmc\nn1,https://a:hunter2@b/":    `f:2: "b/" is not a host's name`,
		"name,ip,notes\nn1,10.0.1.1,\"a\nn2,,": "f: record on line 2",
	} {
		if _, err := Read("f", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
