package simpostgres

import (
	"strings"

	"github.com/settlesim/settle/simsql/sqltext"
)

// A text is SQL as the server gets it, with what must be known before it is sent.
type text struct {
	sql string
	err error // it cannot be simulated

	usesClock    bool
	sessionLocks bool // it takes or releases advisory locks that outlast a transaction
	control      bool // it begins, ends or sets up a transaction, or a part of one
	commitsEarly bool // before its last statement
	ddl          bool
	spoils       bool // it changes what a reset cannot restore, such as statistics
	prepares     bool // it changes the prepared statements, which pgx keeps track of
	// definesSettings means that it may set one such as app.user, which no RESET takes
	// away. With namesSetting, the name may be an argument.
	definesSettings, namesSetting bool
}

// maxTexts bounds the cache of translations.
const maxTexts = 1024

func (e *engine) text(sql string) *text {
	t := e.texts[sql]
	if t == nil {
		if len(e.texts) == maxTexts {
			clear(e.texts)
		}
		t = translate(sql)
		e.texts[sql] = t
	}
	return t
}

// maxNesting is how deep the bodies of functions may lie within each other.
const maxNesting = 8

func translate(sql string) *text {
	t := &text{}
	t.sql = t.rewrite(sql, 0)
	return t
}

// rewrite points what reads the clock or draws at random to its stand-in in
// prelude.sql, and notes all else that the text shows.
func (t *text) rewrite(sql string, depth int) string {
	var out strings.Builder
	copied := 0
	replace := func(from, to int, with string) {
		out.WriteString(sql[copied:from])
		out.WriteString(with)
		copied = to
	}
	statements := sqltext.Split(sql)
	for n, ts := range statements {
		if depth == 0 {
			t.classify(ts)
			t.commitsEarly = t.commitsEarly || n+1 < len(statements) && ts.Effect() == sqltext.Commits
		}
		for i, token := range ts {
			t.inspect(ts, i)
			if token.Kind >= sqltext.String && isCode(ts, i) {
				replace(token.Offset, token.End(), t.rewriteBody(token.Text, depth+1))
			} else if from, with := t.standIn(ts, i); with != "" && from >= copied {
				replace(from, token.End(), with)
			}
		}
	}
	return out.String() + sql[copied:]
}

// isCode reports whether string i is the body of a function, or a statement that one executes.
func isCode(ts sqltext.Tokens, i int) bool {
	return ts.At(i-1).Is("as", "do", "plpgsql", "execute") || ts.At(i-3).Is("execute") && ts.At(i-2).Is("format")
}

// rewriteBody is rewrite for quoted code.
func (t *text) rewriteBody(quoted string, depth int) string {
	quote, escaped := "'", "''"
	if quoted[0] == '$' {
		quote = quoted[:strings.IndexByte(quoted[1:], '$')+2]
		escaped = quote
	}
	body, opened := strings.CutPrefix(quoted, quote)
	body, closed := strings.CutSuffix(body, quote)
	if depth > maxNesting {
		t.refuse("bodies of functions that are nested so deep", "")
	} else if opened && closed && strings.Count(body, quote) == len(escaped)/len(quote)*strings.Count(body, escaped) {
		return quote + strings.ReplaceAll(t.rewrite(strings.ReplaceAll(body, escaped, quote), depth), quote, escaped) + quote
	}
	return quoted
}

// standIn returns what replaces token i, and the offset from which it does.
func (t *text) standIn(ts sqltext.Tokens, i int) (from int, with string) {
	token, called := ts[i], ts.At(i+1).Is("(")
	from = token.Offset
	if ts.At(i - 1).Is(".") {
		schema := ts.At(i - 2)
		t.usesClock = t.usesClock || schema.Is("settle")
		if extension := token.Is("uuid_generate_v4", "gen_random_uuid") && !ts.At(i-3).Is("function"); !extension && !schema.Is("pg_catalog") {
			return 0, ""
		}
		from = schema.Offset
	} else if ts.At(i-1).Is("as") && !called || ts.At(i-1).Is("function") {
		return 0, "" // it is being given as a name
	}
	name := strings.ToLower(token.Text)
	switch noArguments := called && ts.At(i+2).Is(")"); {
	case token.Is("current_timestamp", "localtimestamp", "current_time", "localtime", "current_date"):
		t.usesClock = true
		if called {
			return from, `settle."` + name + `"`
		}
		return from, `settle."` + name + `"()`
	case noArguments && token.Is("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp"):
		t.usesClock = true
		return from, "settle." + name
	case noArguments && token.Is("random", "gen_random_uuid", "uuid_generate_v4", "lastval"):
		return from, "settle." + name
	case called && (token.Is("age") || token.Kind == sqltext.Name && standsIn(token.Text)):
		t.usesClock = true // the search path has done the rest
	}
	return 0, ""
}

func standsIn(quoted string) bool {
	return strings.HasPrefix(quoted, `"current_`) || strings.HasPrefix(quoted, `"localtime`) || quoted == `"now"`
}
