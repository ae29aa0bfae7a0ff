package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

func (l *loader) vars(w view) map[string]string {
	vars := map[string]string{}
	for name, said := range l.each(w) {
		vars[name] = said.last().text
	}
	return vars
}

func (l *loader) mounts(w view) (mounts []Mount) {
	for path, w := range l.each(w) {
		m := Mount{Path: path, Source: l.text(w, "source", ""), Type: "auto", Options: cmp.Or(l.text(w, "options", ""), "defaults")}
		if m.Source == "" {
			l.fail(w.last(), "the mount %s needs a source, such as server:/export", path)
		} else if strings.Contains(m.Source, ":/") {
			m.Type = "nfs"
		}
		m.Type = l.text(w, "type", m.Type)
		mounts = append(mounts, m)
	}
	return slices.Clip(mounts)
}

func (l *loader) disks(w view) (disks []Disk) {
	for device, w := range l.each(w) {
		d := Disk{Device: device, Path: l.text(w, "path", ""), Type: cmp.Or(l.text(w, "type", ""), "ext4")}
		if (d.Type == "swap") != (d.Path == "") {
			l.fail(w.last(), "the disk %s needs either a path or type: swap", device)
		} else if d.Path != "" && slices.ContainsFunc(disks, func(other Disk) bool { return other.Path == d.Path }) {
			l.fail(w.last(), "two disks have the path %s", d.Path)
		}
		disks = append(disks, d)
	}
	return slices.Clip(disks)
}

func (l *loader) nodeFiles(w view) (files []File) {
	origins := map[string]string{}
	for name, w := range l.each(w) {
		f := l.file(name, w)
		for folder := path.Dir(name); folder != "/"; folder = path.Dir(folder) {
			if origin, ok := origins[folder]; ok {
				l.fail(w.last(), "%s lies in %s, which is a file or link at %s", name, folder, origin)
			}
		}
		files, origins[name] = append(files, f), f.Origin
	}
	return slices.Clip(files)
}

var bodyKeys = []string{"content", "source", "template", "link"}

// bodies returns what says what a file holds. Any of these keys overrides any other.
func bodies(w view) (said view) {
	for _, v := range w.kept() {
		for _, member := range v.inner {
			if member.kind == scalar && slices.Contains(bodyKeys, member.key) {
				said = append(said, member)
			}
		}
	}
	return said
}

func (l *loader) file(name string, w view) File {
	f := File{Path: name, Mode: 0o644, Owner: l.text(w, "owner", ""), Group: l.text(w, "group", ""),
		Secret: l.flag(w, "secret"), Then: l.text(w, "then", ""), Origin: w.last().String()}
	if text := l.text(w, "mode", ""); text != "" {
		bits, _ := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 32) // the schema has checked it
		f.Mode = fs.FileMode(bits) & fs.ModePerm
		for i, special := range specialModes {
			if bits&(0o1000<<i) != 0 {
				f.Mode |= special
			}
		}
	} else if f.Secret {
		f.Mode = 0o600
	}
	said := bodies(w)
	body := said.last()
	if body == nil {
		l.fail(w.last(), "%s needs one of %s", name, strings.Join(bodyKeys, ", "))
		return f
	}
	for _, other := range said {
		if other.layer.rank == body.layer.rank && (other.key != body.key || other.text != body.text) {
			l.fail(body, "%s has %s here and %s at %s; it takes one", name, body.key, other.key, other.place)
		}
	}
	switch f.Origin = body.String(); body.key {
	case "content":
		f.Data = []byte(body.text)
	case "link":
		f.Link = body.text
	default:
		f.Data, f.Template = l.named(body), body.key == "template"
	}
	return f
}

// specialModes are those of 01000, 02000 and 04000.
var specialModes = []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid}

// Octal spells a mode as the file does.
func Octal(mode fs.FileMode) string {
	bits := uint32(mode.Perm())
	for i, special := range specialModes {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return fmt.Sprintf("%04o", bits)
}

// named reads a source or a template.
func (l *loader) named(v *value) []byte {
	name := v.file.beside(v.text)
	data, err := l.read(name)
	if err == nil && v.key == "template" && !l.parsed[name] {
		l.parsed[name] = true
		tree := parse.New(strings.ReplaceAll(name, "%", "%%"))
		tree.Mode = parse.SkipFuncCheck // which functions there are is the renderer's to say
		_, err = tree.Parse(string(data), "", "", map[string]*parse.Tree{})
	}
	if err != nil {
		l.fail(v, "%v", err)
	}
	return data
}
