package event

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"encoding/json/jsontext"
)

// fillValue sets every field under value to a non-zero value. It fails on a type that is not plain data.
func fillValue(t *testing.T, value reflect.Value) {
	switch value.Type() {
	case reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(1, 0).UTC()))
		return
	case reflect.TypeFor[jsontext.Value]():
		value.SetBytes([]byte(`{"k":1}`))
		return
	case reflect.TypeFor[Event]():
		value.Set(reflect.ValueOf(Notice{Text: "<inner>"}))
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for _, field := range value.Fields() {
			fillValue(t, field)
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fillValue(t, value.Elem())
	case reflect.Slice, reflect.Array:
		if value.Kind() == reflect.Slice {
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		}
		fillValue(t, value.Index(0))
	case reflect.String:
		value.SetString("text")
	case reflect.Bool:
		value.SetBool(true)
	default:
		if !value.CanInt() && !value.CanUint() && !value.CanFloat() {
			t.Fatalf("%s is not plain data", value.Type())
		}
		value.Set(reflect.ValueOf('+').Convert(value.Type()))
	}
}

func TestEveryEventRoundTripsWithAllFields(t *testing.T) {
	for _, zeroEvent := range listEventTypes() {
		t.Run(zeroEvent.Kind(), func(t *testing.T) {
			expected := reflect.New(reflect.TypeOf(zeroEvent)).Elem()
			fillValue(t, expected)
			line, err := Marshal(expected.Interface().(Event))
			if err != nil {
				t.Fatal(err)
			}
			if actual, err := Unmarshal(line); err != nil || !reflect.DeepEqual(actual, expected.Interface()) {
				t.Errorf("%s decoded as %+v: %v", line, actual, err)
			}
		})
	}
}

func TestEveryEventTypeIsRegistered(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			method, ok := declaration.(*ast.FuncDecl)
			if !ok || method.Name.Name != "Kind" {
				continue
			}
			name := method.Recv.List[0].Type.(*ast.Ident).Name
			if !slices.ContainsFunc(listEventTypes(), func(e Event) bool { return reflect.TypeOf(e).Name() == name }) {
				t.Errorf("%s is missing from listEventTypes", name)
			}
		}
	}
}
