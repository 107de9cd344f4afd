package history

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// JSON cannot hold text that is not UTF-8, and a replay must match names byte for byte. So
// if one name of a history is not UTF-8, its file has "escaped": true, and every name is
// written as the contents of a Go string literal.

// visitNames calls visit for each string of h that a replay compares.
func visitNames(h *History, visit func(name *string)) {
	visit(&h.Test)
	visit(&h.Failure.Name)
	for i := range h.Steps {
		s := &h.Steps[i]
		visit(&s.Name)
		visit(&s.Target)
		visit(&s.Task.Name)
		for j := range s.Args {
			visit(&s.Args[j].Label)
			visit(&s.Args[j].Printed)
		}
	}
	for i := range h.Deviations {
		d := &h.Deviations[i]
		visit(&d.Task.Name)
		visit(&d.To.Name)
		visit(&d.Op.On)
		visit(&d.Op.Name)
	}
}

func hasValidNames(h History) bool {
	valid := true
	visitNames(&h, func(name *string) { valid = valid && utf8.ValidString(*name) })
	return valid
}

func escapeNames(h History) History {
	h = h.Clone()
	visitNames(&h, func(name *string) {
		quoted := strconv.Quote(*name)
		*name = quoted[1 : len(quoted)-1]
	})
	return h
}

func unescapeNames(h *History) (firstErr error) {
	visitNames(h, func(name *string) {
		unquoted, err := strconv.Unquote(`"` + *name + `"`)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf(`"escaped" is true, and the name %.100q is not the contents of a Go string literal`, *name)
		}
		*name = unquoted
	})
	return firstErr
}
