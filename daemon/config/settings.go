package config

import (
	"fmt"
	"reflect"
)

// settings returns each of a feed's under its key in a config file, such as "bert.rate". They can be set.
func (f *Feed) settings() map[string]reflect.Value {
	settings := map[string]reflect.Value{}
	addSettings(settings, "", reflect.ValueOf(f).Elem())
	delete(settings, shadowKey)
	return settings
}

func addSettings(settings map[string]reflect.Value, prefix string, table reflect.Value) {
	for field, member := range table.Fields() {
		key := field.Tag.Get("toml")
		if key == "-" {
			continue
		}
		_, isText := member.Interface().(fmt.Stringer)
		switch {
		case field.Anonymous:
			addSettings(settings, prefix, member)
		case member.Kind() == reflect.Struct && !isText:
			addSettings(settings, prefix+key+".", member)
		default:
			settings[prefix+key] = member
		}
	}
}

// Describe returns the text of each setting, by its key. None has a password.
func (f *Feed) Describe() map[string]string {
	texts := map[string]string{}
	for key, value := range f.settings() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			value = value.Elem()
		}
		texts[key] = fmt.Sprint(value)
	}
	if f.LLM != "" {
		texts["llm"] = f.LLMName()
	}
	return texts
}
