package image

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/huddle-hpc/huddle/internal/head/config"
)

// Build makes the image that cluster.yaml describes, and returns its current version,
// which is the old one if the result is the same.
func (s Store) Build(ctx context.Context, spec *config.Image) (*Version, error) {
	return s.build(ctx, spec, false)
}

// Import is Build for an image that cluster.yaml does not describe so.
func (s Store) Import(ctx context.Context, spec *config.Image) (*Version, error) {
	return s.build(ctx, spec, true)
}

func (s Store) build(ctx context.Context, spec *config.Image, byHand bool) (*Version, error) {
	arch := cmp.Or(spec.Arch, runtime.GOARCH)
	if machines[arch] == "" {
		return nil, fmt.Errorf("an image is for amd64 or arm64, not %.20q", arch)
	}
	seen, _ := s.Current(spec.Name)
	turn, err := s.take(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	defer turn.end()
	if now, _ := turn.current(); !byHand && now != nil && now.ByHand && (seen == nil || seen.Number != now.Number) {
		return nil, fmt.Errorf("version %d was made by hand while this build waited: build again to leave its changes out", now.Number)
	}
	t, err := turn.newTree(arch)
	if err != nil {
		return nil, err
	}
	defer t.close()

	v, drivers := Version{Note: "built", ByHand: byHand}, ""
	switch {
	case spec.From != "":
		v.Note = "from " + withoutPasswords(spec.From)
		err = t.importFrom(ctx, spec)
	case spec.Minimal:
		drivers = t.beside("drivers")
		err = t.buildMinimal(ctx, spec, drivers)
	default:
		err = t.buildDebian(ctx, spec)
	}
	if err == nil {
		err = t.tune()
	}
	if err == nil && spec.Run != "" {
		if err = t.lend(ctx); err == nil {
			t.say("running its script")
			err = t.run("the image's run script", t.Command(ctx, "/bin/sh", "-ec", spec.Run))
		}
	}
	if err != nil {
		return nil, err
	}
	return t.seal(ctx, v, drivers)
}
