package sqltext_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/simsql/sqltext"
)

func splits() map[string]string {
	return map[string]string{
		"a;; b":                         "a ; b",
		"a 'b;''c' \"d;\"\"\" `e;`":     "a|'b;''c'|\"d;\"\"\"|`e;`",
		`E'a\';' 'b\' c`:                `E'a\';'|'b\'|c`,
		"a -- b;\nc /* d /* e */ ; */f": "a|c|f",
		"$1+$x$ a;$$ $x$ $$;$$ a$b$":    "$1|+|$x$ a;$$ $x$|$$;$$|a$b$",
		"$1$2 $name 'open;":             "$1|$2|$name|'open;",
		"é::now(/* open":                "é|:|:|now|(",
	}
}

func TestSplit(t *testing.T) {
	for text, want := range splits() {
		var statements []string
		for _, tokens := range sqltext.Split(text) {
			var texts []string
			for _, token := range tokens {
				texts = append(texts, token.Text)
			}
			statements = append(statements, strings.Join(texts, "|"))
		}
		require.Equal(t, want, strings.Join(statements, " ; "), text)
	}
}

func TestEffectOf(t *testing.T) {
	for text, want := range map[string]sqltext.Effect{
		"":                             sqltext.Reads,
		"/* update */ SELECT 'delete'": sqltext.Reads,
		"select 1; Insert into t":      sqltext.Writes,
		"with a as (select 1 for update) select 1": sqltext.Reads,
		"with a as (delete from t) select 1":       sqltext.Nested,
		"with a as (select 1) update t":            sqltext.Nested,
		"BEGIN IMMEDIATE":                          sqltext.Begins,
		"begin; delete from t; commit":             sqltext.Commits,
		"rollback":                                 sqltext.RollsBack,
		"rollback work to a":                       sqltext.Other,
	} {
		require.Equal(t, want, sqltext.EffectOf(text), text)
	}
}

// The tokens are pieces of the text, in order, and each is one token by itself.
func FuzzSplit(f *testing.F) {
	for text := range splits() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, tokens := range sqltext.Split(text) {
			require.NotEmpty(t, tokens)
			for _, token := range tokens {
				require.GreaterOrEqual(t, token.Offset, end)
				require.Equal(t, text[token.Offset:token.End()], token.Text)
				require.Equal(t, []sqltext.Tokens{{{Kind: token.Kind, Text: token.Text}}}, sqltext.Split(token.Text))
				end = token.End()
			}
		}
	})
}

func ExampleSplit() {
	for _, statement := range sqltext.Split("SELECT 'a;b'; DELETE FROM t -- all; of it") {
		fmt.Println(statement.At(0).Text, len(statement))
	}
	// Output:
	// SELECT 2
	// DELETE 3
}
