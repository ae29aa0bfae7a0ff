package preview

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/huddle-hpc/huddle/internal/head/admit"
	"github.com/huddle-hpc/huddle/internal/head/config"
)

const hidden = "(hidden)"

// A Value is one that changes. Old or New is empty where there is none.
type Value struct {
	Scope
	Key string `json:"key"`
	Old string `json:"old"`
	New string `json:"new"`
}

type valueChanges struct {
	hideVars bool
	ways     map[Value]*way[Value]
	byKey    map[string][]*way[Value]
}

func (v *valueChanges) compareClusters(old, next *config.Cluster) {
	for field, value := range reflect.ValueOf(old).Elem().Fields() {
		if field.IsExported() && field.Name != "Nodes" && field.Name != "Source" {
			v.compare(keyOf(field.Name), value, reflect.ValueOf(next).Elem().FieldByIndex(field.Index), nil, false)
		}
	}
}

func (v *valueChanges) compareNodes(old, next *config.Node) (needs need) {
	for field, value := range reflect.ValueOf(old).Elem().Fields() {
		now := reflect.ValueOf(next).Elem().FieldByIndex(field.Index)
		if !field.IsExported() || field.Name == "Cluster" || field.Name == "Files" || reflect.DeepEqual(value.Interface(), now.Interface()) {
			continue
		}
		withThis := *old
		reflect.ValueOf(&withThis).Elem().FieldByIndex(field.Index).Set(now)
		key, reboot := keyOf(field.Name), admit.Settings(&withThis) != admit.Settings(old)
		if field.Name == "Shared" {
			words := map[bool]string{false: "ram", true: "shared"}
			key, value, now = "root", reflect.ValueOf(words[old.Shared]), reflect.ValueOf(words[next.Shared])
		}
		if field.Name == "MemoryMiB" {
			key = "memory_mib"
		}
		if v.compare(key, value, now, []string{next.Name}, reboot) {
			needs = max(needs, needFor(reboot))
		}
	}
	return needs
}

func (v *valueChanges) compare(key string, old, next reflect.Value, nodes []string, reboot bool) (differ bool) {
	before, after := map[string]string{}, map[string]string{}
	flatten(before, key, old)
	flatten(after, key, next)
	for key := range before {
		after[key] += ""
	}
	for key, now := range after {
		change := Value{Scope: Scope{Reboot: reboot}, Key: key, Old: before[key], New: now}
		if change.Old == change.New {
			continue
		} else if v.hideVars && strings.HasPrefix(key, "vars.") {
			change.Old, change.New = hidden, hidden
		}
		if v.ways == nil {
			v.ways, v.byKey = map[Value]*way[Value]{}, map[string][]*way[Value]{}
		}
		w := v.ways[change]
		if w == nil {
			w = &way[Value]{change: Value{Key: key, Old: clip(change.Old), New: clip(change.New)}, reboot: reboot}
			v.ways[change], v.byKey[key] = w, append(v.byKey[key], w)
		}
		w.nodes, differ = append(w.nodes, nodes...), true
	}
	return differ
}

func (v *valueChanges) list() []Value {
	return tell(v.byKey, func(v *Value) *Scope { return &v.Scope }, func(key string) Value { return Value{Key: key} })
}

// flatten writes a value as keys like those of cluster.yaml, and leaves out what is not set.
func flatten(into map[string]string, key string, value reflect.Value) {
	_, isText := value.Interface().(fmt.Stringer)
	switch kind := value.Kind(); {
	case value.IsZero():
	case kind == reflect.Pointer:
		flatten(into, key, value.Elem())
	case kind == reflect.Map:
		for name, each := range value.Seq2() {
			flatten(into, key+"."+name.String(), each)
		}
	case kind == reflect.Struct && !isText:
		for field, each := range value.Fields() {
			isOwnName := field.Index[0] == 0 && strings.HasSuffix(key, fmt.Sprint(".", each))
			if field.IsExported() && !isOwnName {
				flatten(into, key+"."+keyOf(field.Name), each)
			}
		}
	case kind == reflect.Slice && !isText:
		for _, each := range value.Seq2() {
			if _, isText := each.Interface().(fmt.Stringer); each.Kind() == reflect.Struct && !isText { // its first field names it
				flatten(into, key+"."+cmp.Or(each.Field(0).String(), "boot"), each)
			} else {
				into[key] = strings.TrimSpace(fmt.Sprint(into[key], " ", each))
			}
		}
	default:
		into[key] = fmt.Sprint(value)
	}
}

var (
	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
	fieldKeys sync.Map
)

func keyOf(field string) string {
	key, known := fieldKeys.Load(field)
	if !known {
		key, _ = fieldKeys.LoadOrStore(field, strings.ToLower(wordStart.ReplaceAllString(field, "${1}_$2")))
	}
	return key.(string)
}
