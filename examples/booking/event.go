package booking

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// An Event says that a booking has reached a status.
type Event struct {
	ID        uuid.UUID `json:"id"`
	BookingID string    `json:"booking"`
	Status    Status    `json:"status"`
	Version   int64     `json:"version"`
	At        time.Time `json:"at"`
}

// NewEvent returns the event for the change that led to b. Its id depends on the
// booking's id, status and version alone, so a retry gives the same one.
func NewEvent(b Booking, at time.Time) Event {
	name := fmt.Appendf(nil, "event:%d:%s:%s:%d", len(b.ID), b.ID, b.Status, b.Version)
	return Event{ID: uuid.NewSHA1(uuid.NameSpaceURL, name), BookingID: b.ID, Status: b.Status, Version: b.Version, At: at.UTC()}
}

// Equal reports whether two events are the same, whatever their time zones.
func (e Event) Equal(other Event) bool {
	e.At, other.At = e.At.UTC(), other.At.UTC()
	return e == other
}

func (e Event) String() string { return fmt.Sprintf("%s %s v%d", e.BookingID, e.Status, e.Version) }

// Encode returns the event as JSON. Equal events give the same bytes.
func (e Event) Encode() ([]byte, error) {
	if err := e.validate(); err != nil {
		return nil, fmt.Errorf("encode event: %w", err)
	}
	e.At = e.At.UTC()
	return json.Marshal(e)
}

// DecodeEvent is the inverse of [Event.Encode]. It ignores fields that it does
// not know, so that a newer producer can add some.
func DecodeEvent(data []byte) (Event, error) {
	var e Event
	err := json.Unmarshal(data, &e)
	if e.At = e.At.UTC(); err == nil {
		err = e.validate()
	}
	if err != nil {
		return Event{}, fmt.Errorf("decode event: %w", err)
	}
	return e, nil
}

func (e Event) validate() error {
	switch year := e.At.UTC().Year(); {
	case !wellFormed(e.BookingID) || e.Version < 1:
		return errors.New("it needs a booking and a version")
	case e.Status != Pending && e.Status != Confirmed && e.Status != Cancelled:
		return fmt.Errorf("the status %q is unknown", e.Status)
	case e.At.IsZero() || year < 0 || year > 9999:
		return errors.New("its time is missing or out of range")
	case e.ID != NewEvent(Booking{ID: e.BookingID, Status: e.Status, Version: e.Version}, e.At).ID:
		return errors.New("its id does not match its contents")
	}
	return nil
}
