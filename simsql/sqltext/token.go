package sqltext

import "strings"

// A Kind is a class of token.
type Kind uint8

// The kinds of token. Space and comments make none.
const (
	Symbol Kind = iota // one byte of punctuation
	Word               // a keyword, an unquoted name, a number or a placeholder
	Name               // a quoted name
	String             // a quoted string
	Body               // a dollar-quoted string
)

// A Token is a piece of a statement's text, with any quotes.
type Token struct {
	Kind   Kind
	Text   string
	Offset int
}

// Is reports whether t is one of these words or symbols, in any case.
func (t Token) Is(texts ...string) bool {
	for _, text := range texts {
		if t.Kind <= Word && strings.EqualFold(t.Text, text) {
			return true
		}
	}
	return false
}

// End returns the offset just after t.
func (t Token) End() int { return t.Offset + len(t.Text) }

// Tokens are those of one statement.
type Tokens []Token

// At returns token i, or the zero Token if there is none.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// Split returns the statements of a text, without their semicolons. The body of
// a SQLite trigger counts as statements of its own.
func Split(text string) []Tokens {
	var all []Tokens
	var current Tokens
	for at := 0; at < len(text); {
		if n := blank(text[at:]); n > 0 {
			at += n
			continue
		}
		kind, n := scan(text[at:])
		if text[at] != ';' {
			current = append(current, Token{kind, text[at : at+n], at})
		} else if current != nil {
			all, current = append(all, current), nil
		}
		at += n
	}
	if current != nil {
		all = append(all, current)
	}
	return all
}

// blank returns the length of the space or the comment that s starts with.
func blank(s string) int {
	switch {
	case s[0] <= ' ':
		return 1
	case strings.HasPrefix(s, "--"):
		return through(s, 2, "\n")
	case !strings.HasPrefix(s, "/*"):
		return 0
	}
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

func scan(s string) (Kind, int) {
	switch c := s[0]; {
	case c == '\'':
		return String, quoted(s, 0, false)
	case c == '"' || c == '`':
		return Name, quoted(s, 0, false)
	case (c == 'e' || c == 'E') && strings.HasPrefix(s[1:], "'"):
		return String, quoted(s, 1, true)
	case c == '$':
		n := span(s, letter)
		if n < len(s) && s[n] == '$' && !digit(s[1]) {
			return Body, through(s, n+1, s[:n+1])
		}
		return Word, n
	case letter(c):
		return Word, span(s, func(c byte) bool { return letter(c) || c == '$' })
	}
	return Symbol, 1
}

// quoted returns where the quote that opens at s[open] has closed.
func quoted(s string, open int, backslashes bool) int {
	for i := open + 1; i < len(s); i++ {
		switch {
		case backslashes && s[i] == '\\', s[i] == s[open] && i+1 < len(s) && s[i+1] == s[open]:
			i++
		case s[i] == s[open]:
			return i + 1
		}
	}
	return len(s)
}

// through returns the offset after the first end at or after from, or len(s).
func through(s string, from int, end string) int {
	if i := strings.Index(s[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(s)
}

// span returns the length of s's first byte and the run of bytes that follows it.
func span(s string, in func(byte) bool) int {
	n := 1
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

func digit(c byte) bool { return '0' <= c && c <= '9' }

func letter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 || digit(c) }
