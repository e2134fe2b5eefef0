package event

import "slices"

// ResolveRedos removes each Redo, and the Rewind that it cancels, from events.
// It modifies events in place and returns the shortened slice.
func ResolveRedos(events []Event) []Event {
	var rewindIndexes []int
	for i, e := range events {
		switch e := e.(type) {
		case Rewind:
			rewindIndexes = append(rewindIndexes, i)
		case Redo:
			events[i] = nil
			lastIndex := len(rewindIndexes) - 1
			if lastIndex >= 0 && events[rewindIndexes[lastIndex]].(Rewind).ID == e.ID {
				events[rewindIndexes[lastIndex]] = nil
				rewindIndexes = rewindIndexes[:lastIndex]
			}
		}
	}
	return slices.DeleteFunc(events, func(e Event) bool { return e == nil })
}
