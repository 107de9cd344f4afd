// Package booking is a small booking service with a transactional outbox. It is
// written as production code is, and imports nothing of Settle.
//
// A [Service] creates, confirms and cancels bookings, and commits an [Event]
// with each change. An [Expirer] cancels the holds that have lapsed. A [Relay]
// publishes the events, and a [Mailer] sends one mail for each confirmation.
//
//	missing --create--> pending --confirm--> confirmed
//	                       |                     |
//	                 cancel, expire            cancel
//	                       +----> cancelled <----+
//
// Any other transition is rejected, and changes nothing.
//
// Package bookingtest simulates it. Start reading at its scenario.go.
package booking
