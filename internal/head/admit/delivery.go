package admit

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"os"
	"sync"

	"github.com/huddle-hpc/huddle/internal/boot"
	"github.com/huddle-hpc/huddle/internal/head/image"
	"github.com/huddle-hpc/huddle/internal/swarm"
)

type versionName struct {
	image  string
	number int
}

func (v versionName) String() string { return fmt.Sprintf("version %d of image %s", v.number, v.image) }

// A delivery is one version of an image, open for as long as some node is connected for it.
type delivery struct {
	name  versionName
	users int // under the server's lock

	version         *image.Version
	file            *os.File
	info            os.FileInfo
	manifest, index boot.Manifest
	token           swarm.Token
	origin          func() *swarm.Holder
	conductor       *swarm.Conductor

	// sound ends, with a refusal, when the image is found corrupt.
	sound    context.Context
	condemn  context.CancelCauseFunc
	checking sync.Once
	checked  chan struct{}
}

// open returns a delivery that must be released. Unless it is for a new boot, one that is
// open already will do, whatever has become of its files.
func (s *Server) open(name versionName, newBoot bool) (*delivery, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deliveries == nil {
		s.deliveries = map[versionName]*delivery{}
	}
	d := s.deliveries[name]
	if d == nil || newBoot {
		v, err := s.Images.Get(name.image, name.number)
		if err != nil {
			return nil, refuse("%v is no longer kept: %v", name, err)
		}
		if d == nil || !d.isOf(v) {
			if d, err = s.load(name, v); err != nil {
				return nil, refuse("%v is corrupt or unreadable on the head: %v", name, err)
			}
			s.deliveries[name] = d
		}
	}
	d.users++
	return d, nil
}

func (d *delivery) isOf(v *image.Version) bool {
	now, err := os.Stat(v.Root())
	return err == nil && d.sound.Err() == nil && os.SameFile(now, d.info) && now.ModTime().Equal(d.info.ModTime())
}

func (s *Server) load(name versionName, v *image.Version) (*delivery, error) {
	d := &delivery{name: name, version: v, checked: make(chan struct{})}
	stored, err := os.ReadFile(v.Manifest())
	if err != nil {
		return nil, err
	}
	if d.manifest, err = boot.ParseManifest(stored); err != nil {
		return nil, err
	}
	if d.info, err = os.Stat(v.Root()); err != nil {
		return nil, err
	}
	if d.info.Size() != d.manifest.Size {
		return nil, fmt.Errorf("it has %d bytes instead of %d", d.info.Size(), d.manifest.Size)
	}
	if d.file, err = os.Open(v.Root()); err != nil {
		return nil, err
	}
	// The token is derived and not drawn, so that it outlives a restart of the head.
	d.index = d.manifest.Index()
	mac := hmac.New(sha256.New, s.Keys.Boot.Seed())
	fmt.Fprintf(mac, "pieces of %v %x", name, d.index.Hashes)
	d.token = swarm.Token(mac.Sum(nil))
	d.origin = sync.OnceValue(func() *swarm.Holder {
		return swarm.NewPackedHolder(d.manifest.Pieces(), boot.Sum, boot.FileStore{File: d.file}, nil)
	})
	d.conductor = swarm.NewOpenConductor()
	d.sound, d.condemn = context.WithCancelCause(context.Background())
	return d, nil
}

// release takes nil too.
func (s *Server) release(d *delivery) {
	if d == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.users--; d.users > 0 {
		return
	}
	if s.deliveries[d.name] == d {
		delete(s.deliveries, d.name)
	}
	d.conductor.Close()
	d.file.Close()
}

// check reads a piece, and condemns the image if that is wrong.
func (d *delivery) check(index int) {
	if err := d.manifest.Check(d.file, index); err != nil {
		d.condemn(refuse("%v is corrupt on the head: %v", d.name, err))
	}
}

// checkWhole has all pieces checked, once for all who ask.
func (d *delivery) checkWhole(ctx context.Context) error {
	d.checking.Do(func() {
		go func() { // closing the file ends it
			defer close(d.checked)
			for i := 0; i < d.manifest.Count() && d.sound.Err() == nil; i++ {
				d.check(i)
			}
		}()
	})
	select {
	case <-d.checked:
		return context.Cause(d.sound)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
