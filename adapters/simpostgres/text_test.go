package simpostgres

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func translations() map[string]string {
	return map[string]string{
		"SELECT Now(), pg_catalog.now()":                                                    "SELECT settle.now(), settle.now()",
		"SELECT CURRENT_DATE, current_time(2)":                                              `SELECT settle."current_date"(), settle."current_time"(2)`,
		"DO 'BEGIN PERFORM now(), ''now()''; END'":                                          "DO 'BEGIN PERFORM settle.now(), ''now()''; END'",
		"DO $a$ BEGIN PERFORM random(); END $a$":                                            "DO $a$ BEGIN PERFORM settle.random(); END $a$",
		"SELECT now, my.now(), t.current_date, $$now()$$, 'now()' /* now() */ AS localtime": "",
		"SELECT extensions.uuid_generate_v4()":                                              "SELECT settle.uuid_generate_v4()",
		"CREATE FUNCTION public.gen_random_uuid() RETURNS int RETURN 1":                     "",
		"CREATE FUNCTION now() RETURNS int RETURN 1":                                        "",
	}
}

func TestTranslate(t *testing.T) {
	for sql, want := range translations() {
		if want == "" {
			want = sql
		}
		require.Equal(t, want, translate(sql).sql)
	}
}

// A translation needs no other.
func FuzzTranslate(f *testing.F) {
	for sql := range translations() {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		once := translate(sql).sql
		require.Equal(t, once, translate(once).sql)
	})
}
