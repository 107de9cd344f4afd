package simsql

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The most that a report shows of each part of a statement, in characters.
const (
	shownSQL   = 60
	shownValue = 12
	shownList  = 32
	shownError = 100
)

// String returns the statement as a report shows it: short, and on one line.
func (st Statement) String() string {
	switch st.Kind {
	case Begin:
		if level := sql.IsolationLevel(st.Options.Isolation); level != sql.LevelDefault {
			return "begin " + strings.ToLower(level.String())
		}
		return "begin"
	case Commit:
		return "commit"
	case Rollback:
		return "rollback"
	}
	text := clip(st.SQL, shownSQL)
	if len(st.Args) > 0 {
		var values []driver.Value
		for _, arg := range st.Args[:min(len(st.Args), shownList)] {
			value, err := driver.DefaultParameterConverter.ConvertValue(arg.Value)
			if err != nil {
				value = arg.Value // of a type that only its driver knows
			}
			values = append(values, value)
		}
		text += " " + list(values)
	}
	return text
}

// record puts a statement in the story. Only its kind, its success and its number
// of rows go in the digest: values may hold a random id.
func (r *Request) record(result Result, err error) {
	if r.Kind == Refuse {
		return
	}
	r.call.Eventf([...]string{"exec", "query", "prepare", "begin", "commit", "rollback"}[r.Kind])
	if err != nil {
		r.call.AddToDigest(^uint64(0))
	} else {
		r.call.AddToDigest(uint64(result.count))
	}
	if !r.world.sim.Tracing() {
		return
	}
	text := r.String()
	if r.Kind >= Begin {
		_, text, _ = strings.Cut(text, " ")
	}
	if text = strings.TrimSpace(text + r.outcome(result, err)); text != "" {
		r.call.Detail(func() string { return text })
	}
}

func (st Statement) outcome(result Result, err error) string {
	switch {
	case err != nil:
		return " -> " + clip(err.Error(), shownError)
	case st.Kind != Exec && st.Kind != Query:
		return ""
	case result.count == 1 && st.Kind == Query:
		return " -> " + list(result.rows.values)
	case result.count == 1:
		return " -> 1 row"
	}
	return fmt.Sprintf(" -> %d rows", result.count)
}

func list(values []driver.Value) string {
	texts := make([]string, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case nil:
			texts[i] = "NULL"
		case []byte:
			texts[i] = strconv.Itoa(len(v)) + " bytes"
		case string:
			texts[i] = "'" + clip(v, shownValue) + "'"
		case time.Time:
			texts[i] = v.UTC().Format(time.DateTime)
		default:
			texts[i] = clip(fmt.Sprint(v), shownValue)
		}
	}
	return "[" + clip(strings.Join(texts, ", "), shownList) + "]"
}

// clip returns at most n characters of a text, from its two ends, with single
// spaces for whatever does not print.
func clip(text string, n int) string {
	words := strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })
	runes := []rune(strings.Join(words, " "))
	if len(runes) > n {
		return string(runes[:n/2-1]) + "..." + string(runes[len(runes)-(n-n/2-2):])
	}
	return string(runes)
}
