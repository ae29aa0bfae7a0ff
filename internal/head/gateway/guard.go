package gateway

import (
	"os/exec"
	"strings"
	"syscall"
)

// guardScript has an nft own a copy of the table, which no flush removes while that nft lives. When
// its input ends, as it does however serve ends, it switches forwarding off and only then lets nft go.
const guardScript = `trap '' HUP INT TERM PIPE
nft=$1 table=$2 all=$3
shift 3
{
	printf '%s\n' "$table"
	read -r _
	read -r routes <"$all"
	[ "$routes" = 1 ] || for setting; do echo 0 >"$setting"; done
} | "$nft" -i`

// guard replaces the guard. Where tables cannot be owned, it still switches forwarding off.
func (g *gateway) guard(outside []string) error {
	g.dismissGuard()
	oneLine := strings.NewReplacer("{\n", "{", ";\n", ";", "\n", ";", "\t", " ")
	args := []string{"-c", guardScript, "huddle-gateway", nftPath(), oneLine.Replace(g.table(g.name()+"/held", " flags owner;", outside)), setting("all")}
	for _, link := range g.opened {
		args = append(args, setting(link))
	}
	cmd := exec.Command("/bin/sh", args...)
	cmd.Env = []string{"HOME=/nonexistent"} // or nft writes its history there
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		g.dismiss = func() {
			input.Close()
			_ = cmd.Wait() // close does its work again
		}
	}
	return err
}

func (g *gateway) dismissGuard() {
	if g.dismiss != nil {
		g.dismiss()
		g.dismiss = nil
	}
}
