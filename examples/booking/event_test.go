package booking_test

import (
	"go/build"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settlesim/settle/examples/booking"
	"github.com/settlesim/settle/outbox"
)

func anyBooking(t *rapid.T) booking.Booking {
	return booking.Booking{
		ID:      rapid.StringN(1, -1, 128).Filter(func(id string) bool { return !strings.Contains(id, "\x00") }).Draw(t, "id"),
		Status:  rapid.SampledFrom([]booking.Status{booking.Pending, booking.Confirmed, booking.Cancelled}).Draw(t, "status"),
		Version: rapid.Int64Min(1).Draw(t, "version"),
	}
}

func anyZone(t *rapid.T) *time.Location {
	return time.FixedZone("", rapid.IntRange(-50_000, 50_000).Draw(t, "zone"))
}

func anyTime(t *rapid.T) time.Time { return time.Unix(0, rapid.Int64().Draw(t, "time")).In(anyZone(t)) }

func encode(t require.TestingT, e booking.Event) []byte {
	data, err := e.Encode()
	require.NoError(t, err)
	return data
}

func TestEventRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := booking.NewEvent(anyBooking(t), anyTime(t))
		e.At = e.At.In(anyZone(t))
		decoded, err := booking.DecodeEvent(encode(t, e))
		require.NoError(t, err)
		require.True(t, e.Equal(decoded), "%#v became %#v", e, decoded)
		require.Equal(t, encode(t, e), encode(t, decoded))

		decoded.At = decoded.At.Add(1)
		require.False(t, e.Equal(decoded))
	})
}

func TestEventIDIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := anyBooking(t), anyBooking(t)
		id := booking.NewEvent(a, anyTime(t)).ID
		require.Equal(t, id, booking.NewEvent(a, anyTime(t)).ID, "a retry")
		require.Equal(t, id, outbox.EventID(a.ID, string(a.Status), a.Version))
		require.Equal(t, a == b, id == booking.NewEvent(b, anyTime(t)).ID)
	})
}

const encoded = `{"id":"09a8b023-4905-5b1d-9da1-1509ea44c8ee","booking":"b1","status":"confirmed","version":2,"at":"2000-01-01T00:00:00Z"}`

func TestEventEncodingIsStable(t *testing.T) {
	e := booking.NewEvent(booking.Booking{ID: "b1", Status: booking.Confirmed, Version: 2}, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	require.Equal(t, encoded, string(encode(t, e)))
}

func TestBadBytesGiveAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := encode(t, booking.NewEvent(anyBooking(t), anyTime(t)))
		_, err := booking.DecodeEvent(data[:rapid.IntRange(0, len(data)-1).Draw(t, "length")])
		require.Error(t, err)
	})
	for _, damage := range [][2]string{{encoded, "null"}, {"b1", "b2"}, {"confirmed", "lost"}, {":2,", ":0,"}, {`"at"`, `"when"`}, {"}", "}}"}} {
		_, err := booking.DecodeEvent([]byte(strings.Replace(encoded, damage[0], damage[1], 1)))
		require.Error(t, err, damage)
	}
}

// Whatever decodes is a valid event.
func FuzzDecodeEvent(f *testing.F) {
	f.Add([]byte(encoded))
	f.Fuzz(func(t *testing.T, data []byte) {
		if e, err := booking.DecodeEvent(data); err == nil {
			again, err := booking.DecodeEvent(encode(t, e))
			require.NoError(t, err)
			require.True(t, e.Equal(again))
		}
	})
}

func TestProductionCodeDoesNotImportSettle(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	require.NotEmpty(t, pkg.Imports)
	require.NotContains(t, strings.Join(pkg.Imports, " "), "settle")
}
