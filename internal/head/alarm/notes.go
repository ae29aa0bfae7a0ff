package alarm

// Notes says briefly which nodes are silenced or silent, and what the first faults are.
func (a Alarm) Notes() (notes []string) {
	if a.Silenced != "" && a.State != Silenced {
		notes = append(notes, a.Silenced+" silenced")
	}
	if a.NoData != "" {
		notes = append(notes, "no data from "+a.NoData)
	}
	for i, d := range a.Details {
		if i == 2 || i == 1 && d.Note != "" {
			notes = append(notes, "...")
			break
		}
		notes = append(notes, d.String())
	}
	return notes
}
