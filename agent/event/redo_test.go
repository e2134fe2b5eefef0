package event

import (
	"reflect"
	"testing"
)

func TestResolveRedos(t *testing.T) {
	firstRewind, secondRewind, notice := Rewind{ID: "1"}, Rewind{ID: "2"}, Notice{Text: "kept"}
	for name, testCase := range map[string]struct{ events, expected []Event }{
		"a pair":            {[]Event{firstRewind, notice, Redo{"1"}}, []Event{notice}},
		"the latest rewind": {[]Event{secondRewind, firstRewind, Redo{"1"}}, []Event{secondRewind}},
		"nested pairs":      {[]Event{notice, secondRewind, firstRewind, Redo{"1"}, Redo{"2"}}, []Event{notice}},
		"rewound again":     {[]Event{firstRewind, Redo{"1"}, firstRewind}, []Event{firstRewind}},
		"a missing rewind":  {[]Event{Redo{"1"}, secondRewind, Redo{"1"}}, []Event{secondRewind}},
	} {
		if actual := ResolveRedos(testCase.events); !reflect.DeepEqual(actual, testCase.expected) {
			t.Errorf("%s: actual %v, expected %v", name, actual, testCase.expected)
		}
	}
}
