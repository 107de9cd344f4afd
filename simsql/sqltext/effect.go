package sqltext

// An Effect is what a statement does, as far as its text tells.
type Effect uint8

// The effects.
const (
	Reads     Effect = iota // SELECT, also with FOR UPDATE, or of a function that writes
	Other                   // DDL, SET, CALL and so on
	Writes                  // INSERT, UPDATE, DELETE, MERGE or REPLACE
	Nested                  // WITH, and a write somewhere inside
	Begins                  // a transaction
	Commits                 // one
	RollsBack               // all of one, and not to a savepoint
)

// Effect returns the effect of the statement.
func (ts Tokens) Effect() Effect {
	writes := func(t Token) bool { return t.Is("insert", "update", "delete", "merge") }
	switch verb := ts.At(0); {
	case verb.Is("select", "values", "table", "show", "("):
		return Reads
	case writes(verb) || verb.Is("replace"):
		return Writes
	case verb.Is("with"):
		for i, t := range ts {
			if writes(t) && ts.At(i-1).Is("(", ")") {
				return Nested
			}
		}
		return Reads
	case verb.Is("begin", "start"):
		return Begins
	case verb.Is("commit", "end"):
		return Commits
	case verb.Is("rollback", "abort") && !ts.At(1).Is("to") && !ts.At(2).Is("to"):
		return RollsBack
	}
	return Other
}

// EffectOf returns the effect of a text. That of several statements is the last
// in the order of the constants.
func EffectOf(text string) (effect Effect) {
	for _, statement := range Split(text) {
		effect = max(effect, statement.Effect())
	}
	return effect
}
