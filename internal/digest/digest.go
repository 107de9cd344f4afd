// Package digest folds a sequence of numbers and strings into 64 bits. The
// result is the same in every process and on every platform. It tells runs
// apart and derives seeds; it is not cryptographic.
package digest

import "math/bits"

// A Sum is the digest of all that was added to it. The zero value is empty.
type Sum uint64

// Add returns the digest of s followed by n.
func (s Sum) Add(n uint64) Sum {
	hi, lo := bits.Mul64(uint64(s)^n^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	return Sum(hi^lo) + s<<1
}

// Int returns the digest of s followed by n.
func (s Sum) Int(n int) Sum { return s.Add(uint64(n)) }

// Text returns the digest of s followed by text.
func (s Sum) Text(text string) Sum {
	for ; len(text) >= 8; text = text[8:] {
		s = s.Add(uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
			uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56)
	}
	tail := uint64(1)
	for i := range len(text) {
		tail = tail<<8 | uint64(text[i])
	}
	return s.Add(tail)
}
