package pmi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxLine    = 64 << 10
	clientLine = 1024 // MPICH's buffer for a request or an answer
	maxKey     = 64
	maxMessage = 1024 // of an abort
)

// A pmi1Client is one rank's conversation in PMI-1: lines of KEY=VALUE words.
type pmi1Client struct {
	*Server
	*member
	spawn *spawnRequest // while one is being read
}

// A spawnRequest is the one request of many lines, in a section for each program.
type spawnRequest struct{ total, soFar int }

func (s *Server) servePMI1(m *member) {
	defer m.socket.Close()
	defer context.AfterFunc(s.ctx, func() { m.socket.Close() })()
	c := pmi1Client{Server: s, member: m}
	lines := bufio.NewScanner(m.socket)
	lines.Buffer(make([]byte, 256), maxLine)
	for lines.Scan() {
		c.say(c.answer(lines.Text()))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		s.expel(m, fmt.Sprintf("sent a PMI request of over %d bytes", maxLine))
	}
}

// say ignores failure: a rank that is gone may yet have left an abort to be read.
func (c *pmi1Client) say(answer string) {
	if answer != "" {
		_, _ = c.socket.WriteString(answer)
	}
}

// answer returns nothing if the answer comes later, or the protocol has none.
func (c *pmi1Client) answer(line string) string {
	if c.spawn != nil || strings.HasPrefix(line, "mcmd=spawn") {
		return c.refuseSpawn(line)
	}
	switch command := field(line, "cmd"); command {
	case "get":
		return c.get(field(line, "key"))
	case "put":
		return c.put(entry(line))
	case "barrier_in":
		if field(line, "group") != "" {
			return refusal("barrier_out", "not supported")
		}
		c.fence(c.member, func(err error) { c.say(outcome("barrier_out", err)) })
		return ""
	case "init":
		if field(line, "pmi_version") != "1" {
			return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=-1 msg=only_PMI-1_and_PMIx_are_served\n"
		}
		c.files.expectMPICH(c.job, c.rank)
		c.reach(c.member, Initialized)
		return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n"
	case "get_maxes":
		return fmt.Sprintf("cmd=maxes rc=0 kvsname_max=256 keylen_max=%d vallen_max=%d\n", maxKey, c.maxValue())
	case "get_appnum":
		return fmt.Sprintf("cmd=appnum rc=0 appnum=%d\n", c.job.Ranks[c.rank].Program)
	case "get_my_kvsname":
		return fmt.Sprintf("cmd=my_kvsname rc=0 kvsname=%s\n", c.job.Name)
	case "get_universe_size":
		return fmt.Sprintf("cmd=universe_size rc=0 size=%d\n", len(c.job.Ranks))
	case "finalize":
		c.reach(c.member, Finalized)
		return outcome("finalize_ack", nil)
	case "abort":
		code, err := strconv.Atoi(field(line, "exitcode"))
		if err != nil {
			code = 1
		}
		c.launcher.Abort(c.rank, code, abortMessage(unescape(field(line, "message"))))
		return ""
	case "publish_name", "unpublish_name", "lookup_name":
		return refusal(strings.TrimSuffix(command, "name")+"result", "not supported")
	default:
		return refusal("error", "unknown request")
	}
}

// maxValue leaves room in MPICH's buffer for the rest of a put.
func (s *Server) maxValue() int {
	return clientLine - len("cmd=put kvsname= key= value=\n\x00") - len(s.job.Name) - maxKey
}

func (c *pmi1Client) get(key string) string {
	value, ok := c.lookUp(key)
	if key == "PMI_process_mapping" {
		// Without it, MPICH exchanges host names instead. It cannot parse the empty value that RFC 13 asks for.
		value = c.mapping()
		ok = len(value) < c.maxValue()
	}
	if !ok {
		return refusal("get_result", "no such key")
	}
	return "cmd=get_result rc=0 msg=success value=" + value + "\n"
}

func (c *pmi1Client) put(key, value string) string {
	if key == "" || len(key) > maxKey || len(value) > clientLine {
		return refusal("put_result", "key or value of a wrong length")
	}
	c.files.spotMPICH(value)
	return outcome("put_result", c.publish(key, value))
}

func (c *pmi1Client) refuseSpawn(line string) string {
	if c.spawn == nil {
		c.spawn = &spawnRequest{}
	}
	switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
	case "totspawns":
		c.spawn.total, _ = strconv.Atoi(value)
	case "spawnssofar":
		c.spawn.soFar, _ = strconv.Atoi(value)
	case "endcmd":
		// Only counts that make sense promise another section.
		if c.spawn.soFar < 1 || c.spawn.soFar >= c.spawn.total {
			c.spawn = nil
			return refusal("spawn_result", "huddle does not support spawning")
		}
	}
	return ""
}

func outcome(command string, err error) string {
	if err != nil {
		return refusal(command, err.Error())
	}
	return "cmd=" + command + " rc=0\n"
}

func refusal(command, why string) string {
	return "cmd=" + command + " rc=-1 msg=" + strings.ReplaceAll(why, " ", "_") + "\n"
}

// field finds a key's value as it was written. A backslash protects the next character.
func field(line, key string) string {
	value, _ := cutField(line, key)
	return value
}

// cutField also returns what follows the value.
func cutField(line, key string) (value, rest string) {
	for line != "" {
		end := 0
		for ; end < len(line) && line[end] != ' '; end++ {
			if line[end] == '\\' && end+1 < len(line) {
				end++
			}
		}
		if name, value, _ := strings.Cut(line[:end], "="); name == key {
			return value, line[end:]
		}
		line = line[min(end+1, len(line)):]
	}
	return "", ""
}

// entry reads a put. MPICH protects the blanks in a value, but by Flux's RFC 13 a value
// that follows its key runs to the end of the line.
func entry(line string) (key, value string) {
	key, afterKey := cutField(line, "key")
	if value, rest := cutField(afterKey, "value"); value+rest != "" {
		return key, value + rest
	}
	return key, field(line, "value")
}

func unescape(value string) string {
	return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(value)
}

func abortMessage(message string) string {
	if message == "abort" || message == "N/A" { // how MPICH 5 and Open MPI 4 say nothing
		return ""
	}
	return message[:min(len(message), maxMessage)]
}
