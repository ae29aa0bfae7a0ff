package image

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// maxDescription bounds a container image's manifests and configuration.
const maxDescription = 8 << 20

// A layer opens an archive.
type layer func() (io.ReadCloser, error)

// stack unpacks a container image's layers, and checks each against its configuration.
func (t *Tree) stack(ctx context.Context, config *v1.ConfigFile, layers []layer) error {
	if len(layers) != len(config.RootFS.DiffIDs) {
		return fmt.Errorf("it has %d layers, and hashes for %d", len(layers), len(config.RootFS.DiffIDs))
	}
	for i, open := range layers {
		packed, err := open()
		if err == nil {
			err = untar(ctx, t.files, packed, config.RootFS.DiffIDs[i].String())
			packed.Close()
		}
		if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

// pull logs in to the registry as docker or podman would.
func (t *Tree) pull(ctx context.Context, source string) error {
	reference, err := name.ParseReference(source)
	if err != nil {
		return err
	}
	image, err := remote.Image(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: t.arch}))
	if err != nil {
		return err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	remotes, err := image.Layers()
	if err != nil {
		return err
	}
	var layers []layer
	for _, remote := range remotes {
		layers = append(layers, remote.Compressed)
	}
	return t.stack(ctx, config, layers)
}

// isSaved tells a saved container image from a system.
func (f files) isSaved() bool { return f.has("oci-layout", "manifest.json") && !f.has("etc", "usr") }

// A saved image names its files. This is also how docker save writes it.
type saved struct {
	Config string
	Layers []string
}

// load unpacks an OCI layout, or the contents of docker save's archive. It reads them itself,
// since the library's readers would follow an archive's links to the head's own files.
func (t *Tree) load(ctx context.Context, from files) error {
	var images []saved
	var err error
	if from.has("manifest.json") {
		err = from.decode("manifest.json", &images)
	} else {
		images, err = from.ociImages("index.json", t.arch, 0)
	}
	if err != nil {
		return err
	}
	if images = slices.CompactFunc(images, func(a, b saved) bool { return a.Config == b.Config }); len(images) != 1 {
		return fmt.Errorf("it holds %d images for %s, and must hold one", len(images), t.arch)
	}
	var config v1.ConfigFile
	if err := from.decode(images[0].Config, &config); err != nil {
		return err
	}
	var layers []layer
	for _, name := range images[0].Layers {
		layers = append(layers, func() (io.ReadCloser, error) { return from.Open(name) })
	}
	return t.stack(ctx, &config, layers)
}

// ociImages returns the images that an index or a manifest leads to. Where there is a choice, it takes those of arch.
func (f files) ociImages(name, arch string, depth int) (images []saved, _ error) {
	var described struct {
		Manifests, Layers []v1.Descriptor
		Config            *v1.Descriptor
	}
	if err := f.decode(name, &described); err != nil {
		return nil, err
	} else if depth > 2 || len(described.Manifests) > 64 {
		return nil, fmt.Errorf("%s leads to too many images", name)
	}
	blob := func(d v1.Descriptor) string { return "blobs/" + strings.Replace(d.Digest.String(), ":", "/", 1) }
	if described.Config != nil {
		image := saved{Config: blob(*described.Config)}
		for _, layer := range described.Layers {
			image.Layers = append(image.Layers, blob(layer))
		}
		return []saved{image}, nil
	}
	for _, d := range described.Manifests {
		if len(described.Manifests) == 1 || d.Platform == nil || d.Platform.Architecture == arch {
			some, err := f.ociImages(blob(d), arch, depth+1)
			if err != nil {
				return nil, err
			}
			images = append(images, some...)
		}
	}
	return images, nil
}

func (f files) decode(name string, into any) error {
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := json.NewDecoder(io.LimitReader(file, maxDescription)).Decode(into); err != nil {
		return &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return nil
}
