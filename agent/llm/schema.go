package llm

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// getParameterSchema returns the schema to send for t. A missing or invalid
// schema becomes an object without properties.
func (t Tool) getParameterSchema() jsontext.Value {
	if !hasJSONValue(t.Schema) || !isValidJSON(t.Schema) {
		return jsontext.Value(`{"type":"object","properties":{}}`)
	}
	return flattenRootSchema(t.Schema)
}

// flattenRootSchema replaces anyOf, oneOf and allOf at the root of schema, which
// Anthropic and OpenAI reject, with the union of their branches' properties.
func flattenRootSchema(schema jsontext.Value) jsontext.Value {
	keywords := []string{"anyOf", "oneOf", "allOf"}
	root := gjson.ParseBytes(schema)
	if !slices.ContainsFunc(keywords, func(keyword string) bool { return root.Get(keyword).Exists() }) {
		return schema
	}
	var names, requiredNames []string
	variantsByName := map[string][]string{}
	addBranch := func(branch gjson.Result, isMandatory bool) {
		for key, property := range branch.Get("properties").ForEach {
			name := key.String()
			if variantsByName[name] == nil {
				names = append(names, name)
			}
			if !slices.Contains(variantsByName[name], property.Raw) {
				variantsByName[name] = append(variantsByName[name], property.Raw)
			}
		}
		for _, name := range branch.Get("required").Array() {
			if isMandatory && !slices.Contains(requiredNames, name.String()) {
				requiredNames = append(requiredNames, name.String())
			}
		}
	}
	addBranch(root, true)
	for _, keyword := range keywords {
		for _, branch := range root.Get(keyword).Array() {
			addBranch(resolveSchemaNode(branch, root), keyword == "allOf")
		}
	}
	properties := newObjectBuilder()
	for _, name := range names {
		property := variantsByName[name][0]
		if len(variantsByName[name]) > 1 {
			property = `{"anyOf":[` + strings.Join(variantsByName[name], ",") + `]}`
		}
		properties.setField(name, jsontext.Value(property))
	}
	b := newObjectBuilder()
	b.setField("type", "object")
	b.setField("properties", properties.buildObject())
	b.setField("required", requiredNames)
	for key, value := range root.ForEach {
		if slices.Contains([]string{"$schema", "$defs", "definitions", "description"}, key.String()) {
			b.setField(key.String(), jsontext.Value(value.Raw))
		}
	}
	return b.buildObject()
}

// simplifySchema keeps the keywords that every provider supports, and one type
// per value. Arguments are still validated against the full schema.
func simplifySchema(schema jsontext.Value) jsontext.Value {
	root := gjson.ParseBytes(schema)
	return simplifySchemaNode(root, root, 0)
}

func simplifySchemaNode(node, root gjson.Result, depth int) jsontext.Value {
	const maxDepth = 5 // terminates recursive schemas
	description := node.Get("description").String()
	node = resolveSchemaNode(node, root)
	enum := jsontext.Value(node.Get("enum").Raw)
	if constant := node.Get("const"); constant.Exists() {
		enum = marshalJSON([]jsontext.Value{jsontext.Value(constant.Raw)})
	}
	b := newObjectBuilder()
	schemaType := inferSchemaType(node, gjson.ParseBytes(enum).Get("0"))
	b.setField("type", schemaType)
	if description = cmp.Or(description, node.Get("description").String()); description != "" {
		b.setField("description", description)
	}
	if len(enum) > 0 {
		b.setField("enum", enum)
	}
	switch {
	case depth > maxDepth:
	case schemaType == "array":
		b.setField("items", simplifySchemaNode(node.Get("items"), root, depth+1))
	case schemaType == "object":
		properties := newObjectBuilder()
		for name, property := range node.Get("properties").ForEach {
			properties.setField(name.String(), simplifySchemaNode(property, root, depth+1))
		}
		b.setField("properties", properties.buildObject())
		if requiredNames := node.Get("required"); requiredNames.IsArray() {
			b.setField("required", jsontext.Value(requiredNames.Raw))
		}
	}
	return b.buildObject()
}

// resolveSchemaNode returns the schema that node refers to: it selects the
// first non-null anyOf, oneOf or allOf branch, and then resolves a $ref in
// root.
func resolveSchemaNode(node, root gjson.Result) gjson.Result {
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		branches := node.Get(keyword).Array()
		if i := slices.IndexFunc(branches, func(b gjson.Result) bool { return b.Get("type").String() != "null" }); i >= 0 && !node.Get("type").Exists() {
			node = branches[i]
		}
	}
	for _, section := range []string{"$defs", "definitions"} {
		for name, definition := range root.Get(section).ForEach {
			if node.Get("$ref").String() == "#/"+section+"/"+name.String() {
				return definition
			}
		}
	}
	return node
}

func inferSchemaType(node, exampleValue gjson.Result) string {
	for _, schemaType := range node.Get("type").Array() {
		if schemaType.String() != "null" {
			return schemaType.String()
		}
	}
	switch {
	case node.Get("properties").Exists():
		return "object"
	case node.Get("items").Exists():
		return "array"
	case exampleValue.Type == gjson.Number:
		return "number"
	case exampleValue.IsBool():
		return "boolean"
	}
	return "string"
}
