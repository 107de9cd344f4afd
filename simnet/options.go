package simnet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settlesim/settle/internal/socket"
)

// An Option turns on a fault or names a host. A probability is from 0 to 1.
type Option func(*settings)

type settings struct {
	faults       socket.Faults
	mayPartition bool
	aliases      []alias
}

type alias struct{ name, process string }

// Refused makes a TCP dial fail with [syscall.ECONNREFUSED].
func Refused(probability float64) Option {
	return func(s *settings) { s.faults.Refused.Odds = probability }
}

// Reset makes a TCP write reset its connection. The write succeeds, but its data and all
// that is in flight are lost. The next operation at each end gets [syscall.ECONNRESET].
func Reset(probability float64) Option {
	return func(s *settings) { s.faults.Reset.Odds = probability }
}

// Blackhole makes a TCP write blackhole its connection, which from then on drops all bytes
// in both directions and reports nothing, not even a close or a crash. A drain does not
// restore it, since only the program's own timeout can. New connections work.
func Blackhole(probability float64) Option {
	return func(s *settings) { s.faults.Blackhole.Odds = probability }
}

// Latency delays a dial, a write or a datagram by at most maxDelay. The bytes of a
// connection stay in order. If the fault is injected it takes all of maxDelay, which
// without this option is a second.
func Latency(probability float64, maxDelay time.Duration) Option {
	return func(s *settings) { s.faults.Latency.Odds, s.faults.Latency.Most = probability, maxDelay }
}

// ShortRead makes a TCP read return only a part of the bytes that have arrived.
func ShortRead(probability float64) Option {
	return func(s *settings) { s.faults.ShortRead.Odds = probability }
}

// DatagramLost drops a UDP datagram.
func DatagramLost(probability float64) Option {
	return func(s *settings) { s.faults.DatagramLost.Odds = probability }
}

// DatagramReordered holds a UDP datagram back until the next one for its receiver has
// arrived, but for no more than 100 ms.
func DatagramReordered(probability float64) Option {
	return func(s *settings) { s.faults.DatagramReordered.Odds = probability }
}

// DatagramDuplicated delivers a UDP datagram twice.
func DatagramDuplicated(probability float64) Option {
	return func(s *settings) { s.faults.DatagramDuplicated.Odds = probability }
}

// MayPartition adds the steps "partition" and "heal". A generated partition separates one
// process from another or from all others, in one direction or both. See [Network.Partition].
func MayPartition() Option { return func(s *settings) { s.mayPartition = true } }

// Host makes name, a host name or an IP address, stand for a process, so that production
// code can keep an address such as "redis.internal:6379". The name resolves even before
// the process is declared.
func Host(name, process string) Option {
	return func(s *settings) { s.aliases = append(s.aliases, alias{name, process}) }
}

func newSettings(options []Option) (settings, error) {
	s := settings{faults: socket.NewFaults()}
	for i, option := range options {
		if option == nil {
			return s, fmt.Errorf("option %d is nil", i+1)
		}
		option(&s)
	}
	for i, a := range s.aliases {
		if err := socket.ValidateAlias(a.name); err != nil {
			return s, err
		}
		isConflict := func(other alias) bool {
			return socket.NormalizeName(other.name) == socket.NormalizeName(a.name) && other.process != a.process
		}
		if slices.ContainsFunc(s.aliases[:i], isConflict) {
			return s, fmt.Errorf("the host name %q is given to two processes", a.name)
		}
	}
	f := &s.faults
	return s, errors.Join(f.Refused.Validate(), f.Reset.Validate(), f.Blackhole.Validate(), f.Latency.Validate(), f.ShortRead.Validate(),
		f.DatagramLost.Validate(), f.DatagramReordered.Validate(), f.DatagramDuplicated.Validate())
}

// needsTime reports whether a fault that is on can make a task wait for the clock.
func (s *settings) needsTime() bool {
	f := &s.faults
	return s.mayPartition || f.Latency.Odds+f.Blackhole.Odds+f.DatagramLost.Odds+f.DatagramReordered.Odds > 0
}
