package launch

// This file stands in for package strings, which is initialized after os.

func cut(text string, delimiter byte) (before, after string, found bool) {
	for i := range len(text) {
		if text[i] == delimiter {
			return text[:i], text[i+1:], true
		}
	}
	return text, "", false
}

// split returns the fields of text. A final delimiter starts no field.
func split(text string, delimiter byte) (fields []string) {
	for text != "" {
		var field string
		field, text, _ = cut(text, delimiter)
		fields = append(fields, field)
	}
	return fields
}

// findValue returns the rest of the first entry that starts with key and delimiter, or "".
func findValue(entries []string, key string, delimiter byte) string {
	for _, entry := range entries {
		if name, value, _ := cut(entry, delimiter); name == key {
			return value
		}
	}
	return ""
}

// splitPath splits path after its last separator.
func splitPath(path string) (directory, name string) {
	i := len(path)
	for i > 0 && path[i-1] != '/' && path[i-1] != separator[0] {
		i--
	}
	return path[:i], path[i:]
}

func trimNewlines(text string) string {
	for text != "" && text[len(text)-1] == '\n' {
		text = text[:len(text)-1]
	}
	return text
}
