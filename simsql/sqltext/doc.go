// Package sqltext splits SQL into tokens, so that an engine of package simsql can
// tell a keyword from the same letters in a string or a comment. It parses nothing.
//
// It follows PostgreSQL's lexical rules, and also knows the backquoted names of
// SQLite and MySQL. It accepts any text: what is left open runs to the end.
package sqltext
