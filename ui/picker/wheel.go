package picker

import tea "charm.land/bubbletea/v2"

// WheelRows is the number of text rows that one wheel notch scrolls, on every
// screen. A list moves by one item.
const WheelRows = 3

// GetWheelDirection returns 1 for wheel down, -1 for wheel up, and otherwise 0.
func GetWheelDirection(msg tea.Msg) int {
	switch wheelMsg, _ := msg.(tea.MouseWheelMsg); wheelMsg.Button {
	case tea.MouseWheelDown:
		return 1
	case tea.MouseWheelUp:
		return -1
	}
	return 0
}
