package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/huddle-hpc/huddle/internal/await"
	"github.com/huddle-hpc/huddle/internal/head/config"
)

// A redfish is one ComputerSystem of a service.
type redfish struct {
	service
	name, path string
	system     computerSystem // as it was last read
}

type link struct {
	Path string `json:"@odata.id"`
}

type computerSystem struct {
	ETag       string `json:"@odata.etag"`
	PowerState string
	Boot       struct {
		Target  string `json:"BootSourceOverrideTarget"`
		Enabled string `json:"BootSourceOverrideEnabled"`
		Mode    string `json:"BootSourceOverrideMode"`
	}
	Settings struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions  struct {
		Reset struct {
			Target  string
			Allowed []string `json:"ResetType@Redfish.AllowableValues"`
			Info    string   `json:"@Redfish.ActionInfo"`
		} `json:"#ComputerSystem.Reset"`
	}
}

func newRedfish(bmc config.BMC, password string, known pins) *redfish {
	return &redfish{service: newService(bmc, password, known), name: bmc.System}
}

const maxSystems = 1000

// find picks the system. It never guesses among several.
func (r *redfish) find(ctx context.Context) (string, error) {
	var names, paths []string
	for next, pages := "/redfish/v1/Systems", 0; next != ""; pages++ {
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if pages == maxSystems || len(paths) > maxSystems {
			return "", errors.New("its controller's list of systems does not end")
		} else if _, err := r.get(ctx, next, &page); err != nil {
			return "", err
		}
		for _, member := range page.Members {
			names, paths = append(names, path.Base(member.Path)), append(paths, member.Path)
		}
		next = page.Next
	}
	switch i := slices.Index(names, path.Base(r.name)); {
	case len(names) == 0:
		return "", errors.New("its controller has no system")
	case r.name == "" && len(names) == 1:
		return paths[0], nil
	case r.name == "":
		return "", fmt.Errorf("its controller has several systems, so its bmc must name one as system: %s", r.quote(strings.Join(names, ", ")))
	case i < 0:
		return "", fmt.Errorf("its controller has no system %q, only %s", r.name, r.quote(strings.Join(names, ", ")))
	default:
		return paths[i], nil
	}
}

func (r *redfish) load(ctx context.Context, path string) (system computerSystem, _ error) {
	etag, err := r.get(ctx, path, &system)
	system.ETag = cmp.Or(etag, system.ETag)
	return system, err
}

func (r *redfish) read(ctx context.Context) (_ string, err error) {
	if r.path == "" {
		if r.path, err = r.find(ctx); err != nil {
			return "", err
		}
	}
	if r.system, err = r.load(ctx, r.path); err != nil {
		return "", err
	}
	switch state := strings.ToLower(r.system.PowerState); state {
	case on, off, "paused":
		return state, nil
	case "poweringon", "poweringoff":
		return "powering " + strings.TrimPrefix(state, "powering"), nil
	}
	return "", busy{error: fmt.Errorf("its controller gives the power as %q", r.quote(r.system.PowerState))}
}

func (r *redfish) set(ctx context.Context, power string) error {
	reset := r.system.Actions.Reset
	if reset.Allowed == nil && reset.Info != "" {
		var info struct {
			Parameters []struct {
				Name            string
				AllowableValues []string
			}
		}
		_, _ = r.get(ctx, reset.Info, &info) // without it, the usual type is tried
		for _, parameter := range info.Parameters {
			if parameter.Name == "ResetType" {
				reset.Allowed = parameter.AllowableValues
			}
		}
	}
	types := []string{"ForceOff"}
	if power == on {
		types = []string{"On", "ForceOn"}
		if strings.EqualFold(r.system.PowerState, off) {
			types = append(types, "PushPowerButton")
		}
	}
	i := slices.IndexFunc(types, func(t string) bool { return len(reset.Allowed) == 0 || slices.Contains(reset.Allowed, t) })
	if i < 0 {
		return fmt.Errorf("its controller cannot switch %s; it offers %s", power, r.quote(strings.Join(reset.Allowed, ", ")))
	}
	target := cmp.Or(reset.Target, path.Join(r.path, "Actions/ComputerSystem.Reset"))
	_, err := r.call(ctx, http.MethodPost, target, "", map[string]string{"ResetType": types[i]})
	return err // any task is not waited for, since the power itself is read
}

func (r *redfish) netboot(ctx context.Context, firmware Firmware) error {
	boot := map[string]string{"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}
	// Some controllers go back to their default mode unless they are told the present one.
	wanted := map[Firmware]string{UEFI: "UEFI", BIOS: "Legacy"}[firmware]
	if mode := cmp.Or(wanted, r.system.Boot.Mode); mode != "" {
		boot["BootSourceOverrideMode"] = mode
	}
	err := r.setBoot(ctx, r.path, boot, wanted)
	if statusOf(err) == http.StatusBadRequest && firmware == Usual && len(boot) == 3 { // on others the mode is read-only
		delete(boot, "BootSourceOverrideMode")
		err = r.setBoot(ctx, r.path, boot, wanted)
	}
	if settings := r.system.Settings.SettingsObject.Path; settings != "" && (statusOf(err) != 0 || errors.Is(err, errIgnored)) {
		err = r.setBoot(ctx, settings, boot, wanted)
	}
	return err
}

// awaitTask follows a request that was only accepted, and returns the refusal in which it may end.
func (r *redfish) awaitTask(ctx context.Context, last reply) error {
	for monitor := last.header.Get("Location"); monitor != "" && last.status == http.StatusAccepted; {
		if !await.Pause(ctx, max(last.retryAfter(), time.Second/4)) {
			return delay{errors.New("its controller is still at work on it")}
		}
		var err error
		last, err = r.call(ctx, http.MethodGet, monitor, "", nil)
		if status := statusOf(err); status != 0 && status != http.StatusNotFound && status != http.StatusGone { // those are for a task that is over
			return err
		}
	}
	return nil
}

var errIgnored = errors.New("its controller accepts the setting, but does not keep it")

// setBoot reads the setting back, and the mode if one is wanted: a PATCH succeeds if any part of it does.
func (r *redfish) setBoot(ctx context.Context, path string, boot map[string]string, mode string) error {
	system, err := r.load(ctx, path)
	if err != nil {
		return err
	}
	// Vendors differ on which form of their own ETag they take back, if any.
	strong := strings.TrimPrefix(system.ETag, "W/")
	var patched reply
	for _, etag := range slices.Compact([]string{system.ETag, strong, strings.Trim(strong, `"`), "", "*"}) {
		patched, err = r.call(ctx, http.MethodPatch, path, etag, map[string]any{"Boot": boot})
		if status := statusOf(err); status != http.StatusPreconditionFailed && status != http.StatusPreconditionRequired {
			break
		}
	}
	if err == nil {
		err = r.awaitTask(ctx, patched)
	}
	for tries := 0; err == nil; tries++ {
		system, err = r.load(ctx, path)
		inMode := mode == "" || system.Boot.Mode == "" || system.Boot.Mode == mode
		if err != nil || system.Boot.Target == "Pxe" && system.Boot.Enabled != "Disabled" && inMode {
			break
		}
		if tries == 3 || !await.Pause(ctx, time.Second/2) {
			return errIgnored
		}
	}
	return err
}
