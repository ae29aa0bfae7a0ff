package metrics

import "errors"

// A Mount is a line of mountinfo.
type Mount struct {
	// ID is another for a mount that takes this one's place.
	ID, Device, Kind, Point string
	ReadOnly                bool
}

// MountsIn returns the mounts that are watched, and those at some more points.
func MountsIn(mountinfo string, also ...string) (all []Mount) {
	for _, m := range parseMounts(mountinfo, also...) {
		all = append(all, Mount{m.id, m.device, m.kind, m.point, m.readOnly})
	}
	return all
}

// GPUs asks nvidia-smi now. It may never return, if that cannot be killed.
func GPUs(sys string) (models []string, driver string, err error) {
	var s sheet
	gpuErrand(sys, usualTiming).read(&s)
	for _, series := range s.series {
		if series.Name == "huddle_gpu_info" {
			driver, models = series.Labels[0].Value, append(models, series.Labels[2].Value)
		}
	}
	if len(s.troubles) > 0 {
		err = errors.New(s.troubles[0])
	}
	return models, driver, err
}
