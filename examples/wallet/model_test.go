package wallet_test

import (
	"fmt"
	"maps"
	"strings"

	"github.com/settlesim/settle/sim"
)

// The model is one account, served one request at a time. It knows nothing of
// locks, buckets or the ledger.
type (
	account struct {
		available int64
		opened    map[string]request // by key
		last      map[string]string  // the latest operation that each key had
	}
	request struct {
		op, account, key string
		cents            int64
	}
	reply struct {
		accepted  bool
		available int64
	}
)

var spec = sim.Spec[account, request, reply]{
	Apply:     account.apply,
	Partition: func(r request) string { return r.account },
	Equal:     func(model, system reply) bool { return model == system },
}

func (a account) apply(r request) (account, reply) {
	first, known := a.opened[r.key]
	switch last := a.last[r.key]; {
	case r.op == "balance", known && r == first: // a repeat changes nothing
		return a, reply{true, a.available}
	case r.op == "grant" && !known:
		a.available, a.opened = a.available+r.cents, with(a.opened, r.key, r)
	case r.op == "reserve" && !known && r.cents <= a.available:
		a.available, a.opened = a.available-r.cents, with(a.opened, r.key, r)
	case r.op == "capture" && last == "reserve":
	case r.op == "release" && last == "reserve", r.op == "refund" && last == "capture":
		a.available += first.cents
	default:
		return a, reply{}
	}
	a.last = with(a.last, r.key, r.op)
	return a, reply{true, a.available}
}

// with copies m, since a spec must not change the state that it is given.
func with[V any](m map[string]V, key string, value V) map[string]V {
	fresh := map[string]V{}
	maps.Copy(fresh, m)
	fresh[key] = value
	return fresh
}

func (r request) String() string {
	return strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%s %s/%s %d", r.op, r.account, r.key, r.cents), " 0"), "/")
}

func (r reply) String() string {
	if !r.accepted {
		return "rejected"
	}
	return fmt.Sprint(r.available, " available")
}
