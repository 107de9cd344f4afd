package outbox

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/settlesim/settle/sched"
	"github.com/settlesim/settle/sim"
)

// Effects is one process's handle on a provider that does what cannot be undone,
// such as sending a mail or charging a card. It records each effect of type T.
type Effects[T any] struct {
	provider *provider[T]
	process  *sched.Process
}

type provider[T any] struct {
	config
	sim      *sim.Sim
	name     string
	done     []T
	requests int
	keys     map[string]firstUse
}

type firstUse struct {
	index int // in done
	at    time.Time
}

// NewEffects returns a provider that has done nothing, bound to the root process.
func NewEffects[T any](s *sim.Sim, name string, options ...Option) *Effects[T] {
	p := &provider[T]{sim: s, name: name}
	if p.set(s, name, options); p.keyLifetime > 0 {
		s.UseTime()
	}
	return &Effects[T]{provider: p, process: s.Root().Sched()}
}

// For returns a handle bound to p, which p's crash cuts off.
func (e *Effects[T]) For(p *sim.Process) *Effects[T] {
	return &Effects[T]{provider: e.provider, process: p.Sched()}
}

// Do makes the effect happen, unless it already has under this idempotency key.
// An empty key is no key. A key that was used for a different effect, as
// [reflect.DeepEqual] sees it, gives [ErrKeyReused].
func (e *Effects[T]) Do(ctx context.Context, key string, effect T) error {
	p := e.provider
	call := e.process.Call(sched.Op{On: p.name, Name: opDo})
	defer call.End()
	switch {
	case ctx.Err() != nil:
		return failed(call, opDo, ctx.Err())
	case p.refuses(call):
		return ErrUnavailable
	case p.losesRequest(call):
		return ErrUnknown
	}
	p.requests++
	first, used := p.keys[key]
	switch {
	case !used || p.keyLifetime > 0 && time.Since(first.at) >= p.keyLifetime:
		p.record(key, effect)
		call.Changed()
		call.Eventf("do")
	case reflect.DeepEqual(p.done[first.index], effect):
		call.Eventf("skip a repeat of")
	default:
		call.Eventf("reject a reused key")
		return fmt.Errorf("%w: %q was for %s, and now is for %s", ErrKeyReused, key, sched.Format(p.done[first.index]), sched.Format(effect))
	}
	call.Detail(func() string { return sched.Format(effect) })
	return p.reply(call)
}

func (p *provider[T]) record(key string, effect T) {
	if key != "" {
		if p.keys == nil {
			p.keys = map[string]firstUse{}
		}
		p.keys[key] = firstUse{index: len(p.done), at: time.Now()}
		if p.keyLifetime > 0 {
			p.sim.Deadline(time.Now().Add(p.keyLifetime))
		}
	}
	p.done = append(p.done, sched.Copy(effect))
}

// Done returns the effects that have happened, in order. It is for checks.
func (e *Effects[T]) Done() []T {
	p := e.provider
	defer p.sim.Root().Sched().Peek(p.name).End()
	return sched.Copy(p.done)
}

// Requests returns how many requests have reached the provider, repeats included.
func (e *Effects[T]) Requests() int {
	p := e.provider
	defer p.sim.Root().Sched().Peek(p.name).End()
	return p.requests
}
