package debug

// gdb steps a thread, and knows a frame by its address. A goroutine changes threads and moves its
// stack, after which gdb would run on and on. So a step in Go is a run to one of some breakpoints.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/job/debug/mi"
)

// goroutineRegisters hold the address of the running goroutine, which begins with its stack's bounds.
var goroutineRegisters = [...]string{"$r14", "$x28"} // amd64's and arm64's

var directCall = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:callq?|bl)\s+0x\w+ <([^+]+)>$`) })

func (r *rank) value(expression string) string {
	record, _ := r.call("-data-evaluate-expression " + mi.Quote(expression))
	return record.String("value")
}

// goroutine returns conditions that hold in the selected frame's goroutine, and in that frame or
// one of its callers. They are empty if the thread runs none.
func (r *rank) goroutine() (same, noDeeper string) {
	for _, g := range goroutineRegisters {
		// gdb's Go cannot cast to a pointer, so this has only the low half of the stack's upper end.
		depth := fmt.Sprintf("((*(%s+8) - int64($sp)) & 0x7fffffff)", g)
		if r.value(fmt.Sprintf("int64(%s <= ((*(%s+8) - *%[2]s) & 0x7fffffff))", depth, g)) == "1" {
			same = g + " == " + r.value(g)
			return same, same + " && " + depth + " <= " + r.value(depth)
		}
	}
	return "", ""
}

// fence sets the breakpoints that end a next, a step or a finish, and says whether it could.
func (r *rank) fence(c Command) bool {
	record, _ := r.call("-stack-info-frame")
	frame := record.Get("frame")
	code, _ := r.call("-data-disassemble -a " + frame.String("addr") + " -- 0")
	instructions := code.Get("asm_insns").Items
	same, noDeeper := r.goroutine()
	if same == "" || len(instructions) == 0 {
		return false
	}
	table, _ := r.call("-symbol-list-lines " + mi.Quote(frame.String("fullname")))
	from, to := address(instructions[0].String("address")), address(instructions[len(instructions)-1].String("address"))
	statements := slices.DeleteFunc(table.Get("lines").Items, func(s mi.Value) bool {
		return address(s.String("pc")) < from || address(s.String("pc")) > to || s.Int("line") == 0
	})
	// The function's heading has the code that makes its frame, and that grows the stack.
	if len(statements) == 0 || statements[0].Int("line") == frame.Int("line") {
		noDeeper = same
	}
	callers, _ := r.call(fmt.Sprint("-stack-list-frames ", frame.Int("level")+1, " ", frame.Int("level")+1))
	for _, caller := range callers.Get("stack").Items {
		r.post(noDeeper, "*"+caller.String("addr"))
	}
	if !c.Is(stepping) {
		return len(callers.Get("stack").Items) > 0
	}
	for _, s := range statements {
		if line := s.Int("line"); line != frame.Int("line") && line != statements[0].Int("line") {
			r.post(noDeeper, "*"+s.String("pc"))
		}
	}
	seen := map[string]bool{}
	for _, instruction := range instructions {
		called := directCall().FindStringSubmatch(instruction.String("inst"))
		if !c.Is("s step") || called == nil || seen[called[1]] || strings.HasPrefix(called[1], "runtime.") {
			continue
		}
		seen[called[1]] = true
		if set := r.post(same, "--function "+mi.Quote(called[1])); set.Int("number") > 0 && !r.session.owns(set.String("fullname")) {
			_, _ = r.call(fmt.Sprint("-break-disable ", set.Int("number")))
		}
	}
	return true
}

// post sets one breakpoint of the fence.
func (r *rank) post(condition, place string) mi.Value {
	record, err := r.call("-break-insert -c " + mi.Quote(condition) + " " + place)
	if err == nil {
		r.session.update(func() { r.numbered(record); r.posts = append(r.posts, record.Get("bkpt").Int("number")) })
	}
	return record.Get("bkpt")
}

// unfence follows any stop.
func (r *rank) unfence(stop *Stop) {
	var posts []int
	if r.session.update(func() { posts, r.posts = r.posts, nil }); posts != nil {
		_, _ = r.call("-break-delete " + strings.Trim(fmt.Sprint(posts), "[]"))
	}
	if stop.Reason == Breakpoint && slices.Contains(posts, stop.Number) {
		*stop = Stop{Reason: Stepped}
	}
}

// selectOwnThread picks one that runs the user's code, which in Go may be any.
func (r *rank) selectOwnThread() {
	threads, _ := r.call("-thread-list-ids")
	for _, id := range threads.Get("thread-ids").Items {
		_, _ = r.call("-thread-select " + id.Text)
		if _, sourced, _ := r.stack(maxFrames); slices.Contains(sourced, true) {
			return
		}
	}
	_, _ = r.call("-thread-select 1")
}
