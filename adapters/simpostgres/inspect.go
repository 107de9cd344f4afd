package simpostgres

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/settlesim/settle/simsql"
	"github.com/settlesim/settle/simsql/sqltext"
)

const waitsInRealTime = ", which waits in real time; use a context with a deadline, or sleep in Go"

// inspect looks for what matters anywhere in a statement, or in a function's body.
func (t *text) inspect(ts sqltext.Tokens, i int) {
	token, called := ts[i], ts.At(i+1).Is("(")
	switch {
	case called && token.Is("set_config"):
		t.namesSetting = t.namesSetting || ts.At(i+2).Kind != sqltext.String
		t.sets(unquoted(ts.At(i+2)), ts.At(i+4))
	case token.Is("set") && !slices.ContainsFunc(ts[:i], func(t sqltext.Token) bool { return t.Is("update") }):
		if ts.At(i+1).Is("local", "session") {
			i++
		}
		t.definesSettings = t.definesSettings || ts.At(i+2).Is(".")
		t.sets(unquoted(ts.At(i+1)), ts.At(i+3))
	case called && token.Is("pg_sleep", "pg_sleep_for", "pg_sleep_until"):
		t.refuse(token.Text, waitsInRealTime)
	case called && token.Is("timeofday", "uuid_generate_v1", "uuid_generate_v1mc", "uuidv7"),
		token.Kind == sqltext.String && unquoted(token).Is("now", "today", "tomorrow", "yesterday") && castToTime(ts, i):
		t.refuse(token.Text+", which reads the real clock", "; use now()")
	case called && token.Is("pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared",
		"pg_advisory_unlock", "pg_advisory_unlock_shared", "pg_advisory_unlock_all"):
		t.sessionLocks = true
	case called && token.Is("lo_create", "lo_creat", "lo_from_bytea", "lo_put", "lo_unlink", "lo_open"):
		t.spoils = true
	}
}

// sets takes note of a setting that is given a value.
func (t *text) sets(name, value sqltext.Token) {
	t.definesSettings = t.definesSettings || t.namesSetting || strings.Contains(name.Text, ".")
	if name.Is("lock_timeout", "statement_timeout", "deadlock_timeout", "transaction_timeout",
		"idle_in_transaction_session_timeout", "idle_session_timeout") && !unquoted(value).Is("0", "default") {
		t.refuse(name.Text, waitsInRealTime)
	}
}

// check returns why the text cannot be simulated with these arguments, or nil.
func (t *text) check(args []driver.NamedValue) error {
	if !t.namesSetting {
		return t.err
	}
	words := make(sqltext.Tokens, len(args))
	for i, arg := range args {
		words[i].Text, _ = arg.Value.(string)
	}
	bound := *t
	for i, word := range words {
		bound.sets(word, words.At(i+1))
	}
	return bound.err
}

func unquoted(t sqltext.Token) sqltext.Token { return sqltext.Token{Text: strings.Trim(t.Text, `'"`)} }

// castToTime reports whether literal i is given a type of time, as in date 'now',
// 'now'::date, CAST('now' AS date) and ('now'::text)::date.
func castToTime(ts sqltext.Tokens, i int) bool {
	isTime := func(t sqltext.Token) bool { return t.Is("timestamp", "timestamptz", "date", "time", "timetz", "zone") }
	after := i + 1
	for ts.At(after).Is(":", ")", "text") {
		after++
	}
	return isTime(ts.At(i-1)) || ts.At(after-1).Is(":") && isTime(ts.At(after)) ||
		ts.At(i-2).Is("cast") && ts.At(after).Is("as") && isTime(ts.At(after+1))
}

// classify looks at a statement's first words.
func (t *text) classify(ts sqltext.Tokens) {
	switch verb := ts.At(0); {
	case verb.Is("listen"):
		t.refuse("LISTEN, whose notifications database/sql cannot receive", "; poll as well, and test that")
	case verb.Is("copy"):
		t.refuse("COPY", "; use INSERT or SELECT")
	case verb.Is("create", "alter", "drop") && ts.At(1).Is("database", "role", "user", "group", "system", "tablespace", "subscription"),
		verb.Is("prepare") && ts.At(1).Is("transaction"):
		t.refuse(strings.ToUpper(verb.Text+" "+ts.At(1).Text)+", which reaches beyond the test's database", "")
	case verb.Is("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "set", "reset"):
		t.control = true
	case verb.Is("prepare", "deallocate", "discard"):
		t.prepares, t.control = true, true
	case verb.Is("analyze", "analyse", "vacuum", "cluster", "reindex", "refresh"):
		t.spoils = true
	case verb.Is("create", "alter", "drop", "do", "grant", "revoke"),
		verb.Is("select") && slices.ContainsFunc(ts, func(t sqltext.Token) bool { return t.Is("into") }):
		t.ddl = true
	}
}

func (t *text) refuse(what, advice string) {
	if t.err == nil {
		t.err = fmt.Errorf("%w: %s%s", simsql.ErrCannotSimulate, what, advice)
	}
}
