package outbox

import (
	"fmt"

	"github.com/google/uuid"
)

// EventID returns the id of an aggregate's event of that kind and sequence
// number. It depends on nothing else, so every retry gives the same id.
//
// It is the UUIDv5, in the URL namespace, of the name "event:", the length of
// aggregate in bytes, and then aggregate, kind and sequence, each after a colon:
// "event:2:b1:confirmed:2". The length keeps different events' names apart.
// Production code can make the same id without importing this package.
func EventID(aggregate, kind string, sequence int64) uuid.UUID {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "event:%d:%s:%s:%d", len(aggregate), aggregate, kind, sequence))
}
