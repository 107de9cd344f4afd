//go:build ignore

package runtime

// Channel operations are scheduling points. Two kinds of them would also block
// indefinitely when the task at the other end crashes, and are completed here.
//
// The first is the byte count that follows each transfer in net.Pipe and io.Pipe.
//
// The second is a send, outside a select, on an orphaned channel: an unbuffered
// channel that a crashed process created and from which no other process has
// received, such as the reply channel of a request to an actor. The channel gets a
// temporary buffer, so the value is still delivered if a receiver appears later.

import "unsafe"

// A settleChannel is the part of a channel that a simulation uses. It holds no
// pointer, because the collector does not scan most channels.
type settleChannel struct {
	serial             uintptr // It is 0 for a channel that was created outside any simulation.
	owner              int32   // It is the creator's processID, or 0 once the channel is known to be shared.
	hasTemporaryBuffer bool
}

// A settleTemporaryBuffer keeps the buffer of an orphaned channel reachable.
type settleTemporaryBuffer struct {
	channel  *hchan
	elements unsafe.Pointer
}

// settleInitChannel marks c as the simulation's, if it is being created in one.
func settleInitChannel(c *hchan) {
	if task := settleGetTaskOrController(); task != nil {
		settleProcess.channelCount++
		c.bubble, c.settle.serial = nil, settleProcess.channelCount
		if c.dataqsiz == 0 {
			c.settle.owner = task.processID
		}
	}
}

// settleBeforeSend is a scheduling point, and reports whether the send is complete.
func settleBeforeSend(c *hchan, block bool) (complete bool) {
	if settlePoint(settleOpSend, unsafe.Pointer(c)); c == nil {
		return false
	}
	task := settleGetTask()
	if task == nil {
		return false
	}
	if task.awaitsPeer {
		settleExitIfFrozen()
		return task.hasCrashedPeer()
	}
	task.useChannel(c, false)
	if block && task.sim.isOrphaned(c) {
		lock(&c.lock)
		task.sim.growTemporaryBuffer(c)
		unlock(&c.lock)
	}
	return false
}

// settleBeforeReceive is a scheduling point, and reports whether the receive is complete.
func settleBeforeReceive(c *hchan, element unsafe.Pointer) (complete bool) {
	if settlePoint(settleOpRecv, unsafe.Pointer(c)); c == nil {
		return false
	}
	task := settleGetTask()
	if task == nil {
		return false
	}
	if task.awaitsPeer {
		if settleExitIfFrozen(); task.hasCrashedPeer() {
			typedmemclr(c.elemtype, element)
			return true
		}
	}
	task.useChannel(c, true)
	return false
}

// settleSelectCase is called for each channel of a select.
func settleSelectCase(c *hchan, isReceive bool) {
	if task := settleGetTask(); task != nil {
		task.useChannel(c, isReceive)
	}
}

func (task *settleTask) useChannel(c *hchan, isReceive bool) {
	if isReceive && c.settle.owner != 0 && (c.settle.owner != task.processID || task.frozen) {
		c.settle.owner = 0
	}
	if c.settle.hasTemporaryBuffer && c.qcount == 0 {
		settleRemoveTemporaryBuffer(c)
	}
}

func (sim *settleSimulation) isOrphaned(c *hchan) bool {
	return c.settle.owner != 0 && c.settle.serial > sim.olderChannelCount && sim.crashedProcessIDs.get(uint64(c.settle.owner))
}

// growTemporaryBuffer adds one free slot to c, which is locked, orphaned and full.
func (sim *settleSimulation) growTemporaryBuffer(c *hchan) {
	if count := int(c.qcount); count&(count-1) == 0 {
		elements := newarray(c.elemtype, max(1, 2*count))
		typedslicecopy(c.elemtype, elements, count, c.buf, count)
		sim.temporaryBuffers = append(sim.temporaryBuffers, settleTemporaryBuffer{c, elements})
		c.buf, c.settle.hasTemporaryBuffer = elements, true
	}
	c.dataqsiz, c.sendx = c.qcount+1, c.qcount
}

func settleRemoveTemporaryBuffer(c *hchan) {
	lock(&c.lock)
	c.buf, c.settle.hasTemporaryBuffer = c.raceaddr(), false
	c.dataqsiz, c.qcount, c.sendx, c.recvx = 0, 0, 0, 0
	unlock(&c.lock)
}

// orphanChannels records that the process with processID has crashed, and completes
// the sends that are already blocked on its channels.
func (sim *settleSimulation) orphanChannels(processID int32) {
	*sim.crashedProcessIDs.slot(uint64(processID)) = true
	for _, task := range sim.tasks {
		if task.state != settleBlocked || task.reason != waitReasonChanSend || task.awaitsPeer {
			continue
		}
		sg := task.g.waiting
		c := sg.c.get()
		if !sim.isOrphaned(c) {
			continue
		}
		task.completeChannelWait(func() {
			sim.growTemporaryBuffer(c)
			if raceenabled {
				racenotify(c, c.sendx, sg)
			}
			recvDirect(c.elemtype, sg, chanbuf(c, c.sendx))
			c.qcount, c.sendx = c.qcount+1, 0
		})
	}
}

// completeChannelWait ends the send or receive in which task is blocked. It calls
// transfer with the channel locked, unless an external goroutine has ended the wait.
func (task *settleTask) completeChannelWait(transfer func()) {
	sg := task.g.waiting
	if !settleLeaveChannels(task.g) {
		return
	}
	c := sg.c.get()
	lock(&c.lock)
	transfer()
	sg.elem.set(nil)
	unlock(&c.lock)
	sg.success, task.g.param = true, unsafe.Pointer(sg)
	task.wake()
}

// settlePairTasks records that the caller is exchanging a value with the goroutine of sg.
func settlePairTasks(sg *sudog) {
	task, peer := settleGetTask(), sg.g.settle
	if task != nil {
		task.peer = peer
	}
	if peer != nil {
		peer.peer = task
	}
}

// settleSetAwaitsPeer brackets a channel operation that only the caller's latest peer can complete.
//
//go:linkname settleSetAwaitsPeer
func settleSetAwaitsPeer(awaits bool) {
	if task := settleGetTask(); task != nil {
		task.awaitsPeer = awaits
	}
}

func (task *settleTask) hasCrashedPeer() bool { return task.peer != nil && task.peer.crashed }

// releasePeer ends the wait of the task that awaits the crashed task. A writer receives a count of 0.
func (task *settleTask) releasePeer() {
	peer := task.peer
	if peer == nil || peer.peer != task || !peer.awaitsPeer || peer.state != settleBlocked {
		return
	}
	peer.completeChannelWait(func() {
		if sg := peer.g.waiting; peer.reason == waitReasonChanReceive {
			typedmemclr(sg.c.get().elemtype, sg.elem.get())
		}
	})
}
