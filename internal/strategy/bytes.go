package strategy

import "github.com/settlesim/settle/internal/record"

// Bytes is a source that reads a fuzzer's input. A choice takes one to three bytes, so a small
// mutation makes a small change. When the input ends, every choice is the default.
type Bytes struct {
	Profile  ScenarioProfile
	Data     []byte
	MaxSteps int

	offset, stepCount int
}

func (b *Bytes) readBytes(count int) (value uint64) {
	for ; count > 0 && b.offset < len(b.Data); count-- {
		value = value<<8 | uint64(b.Data[b.offset])
		b.offset++
	}
	return value
}

// Start implements [Source].
func (b *Bytes) Start() Schedule {
	b.offset, b.stepCount = 0, 0
	return Schedule{Seed: b.readBytes(1), Strategy: tape(b.ChooseIndex)}
}

// minDeviationByte is the least byte that selects a fault, a pause or a stall.
const minDeviationByte = 224

// Choose implements [record.Chooser].
func (b *Bytes) Choose(q record.Question) int {
	if !b.Profile.allows(q) {
		return 0
	}
	if value := int(b.readBytes(1)); value >= minDeviationByte {
		return 1 + (value-minDeviationByte)%(q.OptionCount-1)
	}
	return 0
}

// ChooseAction implements [Source].
func (b *Bytes) ChooseAction(enabled []EnabledAction) int {
	if b.stepCount++; b.stepCount > b.MaxSteps || b.offset == len(b.Data) || len(enabled) == 0 {
		return -1
	}
	return b.ChooseIndex(len(enabled))
}

// ChooseIndex implements [Source].
func (b *Bytes) ChooseIndex(count int) int {
	if count > 256 {
		return int(b.readBytes(3)) % count
	}
	return int(b.readBytes(1)) % count
}

// ChooseSeed implements [Source].
func (b *Bytes) ChooseSeed(string, func() func(uint64) bool) uint64 { return b.readBytes(2) }
