package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/settlesim/settle/internal/simtest"
	"github.com/settlesim/settle/outbox"
	"github.com/settlesim/settle/sim"
)

// The model is a map of committed rows, and for each open transaction a map laid
// over it. A keyed row has a negative key there, and an outbox row its id.
type (
	modelRow struct {
		value, claims int
		stream        string
		sent          bool
		due           time.Time
	}
	modelTx struct {
		writes map[int]*modelRow // nil deletes
		locks  map[int]bool
	}
	model struct {
		rows   map[int]modelRow
		open   [3]*modelTx
		lastID int
		log    []int
	}
)

func (m *model) view(tx *modelTx) map[int]modelRow {
	view := maps.Clone(m.rows)
	for key, row := range tx.writes {
		if delete(view, key); row != nil {
			view[key] = *row
		}
	}
	return view
}

// rival returns the other transaction that has locked the row, if any.
func (m *model) rival(tx *modelTx, key int) *modelTx {
	for _, other := range m.open {
		if other != nil && other != tx && other.locks[key] {
			return other
		}
	}
	return nil
}

// lock reports whether the lock was free.
func (m *model) lock(tx *modelTx, key int) bool {
	tx.locks[key] = m.rival(tx, key) == nil
	return tx.locks[key]
}

func (m *model) commit(tx *modelTx) {
	for _, key := range slices.Sorted(maps.Keys(tx.writes)) {
		if _, old := m.rows[key]; key > 0 && !old && tx.writes[key] != nil {
			m.log = append(m.log, tx.writes[key].value)
		}
	}
	m.rows = m.view(tx)
}

func (m *model) query(tx *modelTx, q outbox.Query) (ids []int, free bool) {
	view := m.view(tx)
	for id := 1; id <= m.lastID && (q.Limit == 0 || len(ids) < q.Limit); id++ {
		row, ok := view[id]
		ok = ok && int64(id) > q.After && (!row.sent || !q.Unsent && !q.InOrder) && (!q.Due || !row.due.After(time.Now()))
		ok = ok && (q.Lock != outbox.SkipLocked || m.rival(tx, id) == nil)
		for earlier, other := range view {
			if q.InOrder && 0 < earlier && earlier < id && other.stream == row.stream && !other.sent && !slices.Contains(ids, earlier) {
				ok = false
			}
		}
		if ok && q.Lock != outbox.NoLock && !m.lock(tx, id) {
			return nil, false
		}
		if ok {
			ids = append(ids, id)
		}
	}
	return ids, true
}

// A bout applies random statements to the store and to the model. There is one
// task, so a statement that has to wait ends with its context.
type bout struct {
	*sim.Sim
	model
	random *rand.Rand
	store  *outbox.Store[int]
	table  *outbox.Table[int, int]
	txs    [3]*outbox.Tx[int]
}

func TestStoreMatchesModel(t *testing.T) {
	for seed := range uint64(simtest.Soak(300, 20_000)) {
		simtest.Passes(t, 1, func(s *sim.Sim) {
			b := &bout{Sim: s, random: rand.New(rand.NewPCG(seed, 0)), store: outbox.New[int](s, "db")}
			b.table, b.rows = outbox.NewTable[int, int](b.store, "t"), map[int]modelRow{}
			for range 150 {
				b.step(b.random.IntN(len(b.txs)))
			}
			require.Equal(s, fmt.Sprint(b.log), fmt.Sprint(b.store.Committed()))
			require.Len(s, b.rows, len(b.table.All())+len(b.store.Rows()))
		}, sim.Seed(seed), sim.Stall(0))
	}
}

func (b *bout) step(i int) {
	var err error
	switch n := b.random.IntN(12); {
	case b.open[i] == nil:
		b.txs[i], err = b.store.Begin(b.Context())
		b.open[i] = &modelTx{writes: map[int]*modelRow{}, locks: map[int]bool{}}
	case n == 0:
		err, b.open[i] = b.txs[i].Rollback(), nil
	case n < 4:
		b.commit(b.open[i])
		err, b.open[i] = b.txs[i].Commit(), nil
	default:
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		statement := b.onOutbox
		if n < 7 {
			statement = b.onTable
		}
		var free bool
		if free, err = statement(ctx, b.txs[i], b.open[i]); !free {
			require.ErrorIs(b, err, context.DeadlineExceeded)
			require.ErrorIs(b, b.txs[i].Commit(), outbox.ErrTxDone)
			err, b.open[i] = nil, nil
		}
	}
	require.NoError(b, err)
}

// onTable and onOutbox report whether the model lets the statement go without a wait.
func (b *bout) onTable(ctx context.Context, tx *outbox.Tx[int], mine *modelTx) (free bool, err error) {
	key, value, view := -1-b.random.IntN(5), b.random.IntN(1000), b.view(mine)
	want, exists := view[key]
	switch b.random.IntN(6) {
	case 0:
		got, found, err := b.table.Get(ctx, tx, key)
		require.Equal(b, []any{want.value, exists}, []any{got, found})
		return true, err
	case 1:
		got, found, err := b.table.Lock(ctx, tx, key)
		if free = !exists || b.lock(mine, key); free {
			require.Equal(b, []any{want.value, exists}, []any{got, found})
		}
		return free, err
	case 2:
		mine.writes[key] = &modelRow{value: value}
		return b.lock(mine, key), b.table.Put(ctx, tx, key, value)
	case 3:
		err = b.table.Insert(ctx, tx, key, value)
		if rival := b.rival(mine, key); rival != nil {
			if _, writing := rival.writes[key]; writing {
				return false, err
			}
		}
		if require.Equal(b, exists, errors.Is(err, outbox.ErrExists)); exists {
			return true, nil
		}
		mine.writes[key] = &modelRow{value: value}
		return b.lock(mine, key), err
	case 4:
		found, err := b.table.Delete(ctx, tx, key)
		if free = !exists || b.lock(mine, key); free && exists {
			mine.writes[key] = nil
		}
		require.Equal(b, free && exists, found)
		return free, err
	}
	var entries []outbox.Entry[int, int]
	for k := key + 1; k < 0 && len(entries) < 2; k++ {
		if row, ok := view[k]; ok && row.value%4 > 0 {
			entries = append(entries, outbox.Entry[int, int]{Key: k, Value: row.value})
		}
	}
	got, err := b.table.Scan(ctx, tx, outbox.Range[int, int]{After: &key, Limit: 2, Where: func(v int) bool { return v%4 > 0 }})
	require.Equal(b, entries, got)
	return true, err
}

func (b *bout) onOutbox(ctx context.Context, tx *outbox.Tx[int], mine *modelTx) (free bool, err error) {
	r := b.random
	id, span := b.lastID-r.IntN(6), time.Duration(1+r.IntN(3))*time.Second
	update := func(change func(modelRow) *modelRow) bool {
		row, exists := b.view(mine)[id]
		if exists = exists && id > 0; exists {
			mine.writes[id] = change(row)
		}
		return !exists || b.lock(mine, id)
	}
	q := outbox.Query{
		After: int64(r.IntN(2) * max(id, 0)), Unsent: r.IntN(2) > 0, Due: r.IntN(2) > 0, InOrder: r.IntN(2) > 0,
		Lock: outbox.Locking(r.IntN(3)), Limit: r.IntN(4),
	}
	var rows []outbox.Row[int]
	var ids []int
	switch r.IntN(9) {
	case 0, 1, 2:
		b.lastID++
		row := &modelRow{value: r.IntN(1000), stream: string(rune('a' + r.IntN(2)))}
		mine.writes[b.lastID] = row
		got, err := tx.Append(ctx, row.stream, row.value)
		require.EqualValues(b, b.lastID, got)
		return b.lock(mine, b.lastID), err
	case 3:
		return update(func(row modelRow) *modelRow { row.sent = true; return &row }), tx.MarkSent(ctx, int64(id))
	case 4:
		return update(func(row modelRow) *modelRow { row.due = time.Now().Add(span); return &row }), tx.Postpone(ctx, span, int64(id))
	case 5:
		return update(func(modelRow) *modelRow { return nil }), tx.Delete(ctx, int64(id))
	case 6:
		q.Lock = outbox.SkipLocked
		claim := q
		claim.Unsent, claim.Due = true, true
		ids, free = b.query(mine, claim)
		for _, id = range ids {
			update(func(row modelRow) *modelRow { row.due, row.claims = time.Now().Add(span), row.claims+1; return &row })
		}
		rows, err = tx.Claim(ctx, q, span)
	default:
		ids, free = b.query(mine, q)
		rows, err = tx.Select(ctx, q)
	}
	require.Len(b, rows, len(ids), "%+v", q)
	for i, row := range rows {
		require.EqualValues(b, ids[i], row.ID)
		require.Equal(b, b.view(mine)[ids[i]], modelRow{row.Payload, row.Claims, row.Key, row.Sent, row.Due})
	}
	return free, err
}
