package fakequeue

// A channel holds the deliveries to one process, for a broker that takes them
// all back when anything goes wrong. Other brokers' leases have a nil channel.
type channel struct {
	leases []*lease // the live ones, and some that have ended
	live   int
	closed bool
}

func (c *channel) add(l *lease) {
	if c == nil {
		return
	}
	if c.live == 0 {
		c.leases = c.leases[:0]
	}
	c.leases = append(c.leases, l)
	c.live++
}

func (c *channel) remove() {
	if c != nil {
		c.live--
	}
}

// close gives back all that the channel holds.
func (g *ledger) close(c *channel, at instant) {
	c.closed = true
	for _, l := range c.leases {
		if l.live() {
			g.giveBack(l.entry, at, 0)
		}
	}
	c.leases = nil
}
