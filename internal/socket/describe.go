package socket

import (
	"bytes"
	"fmt"
	"strconv"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/settlesim/settle/sched"
)

// This file holds the text of events, which is made only for a report.

// recordEvent records an event whose format takes the connection's number.
func (s *stream) recordEvent(call sched.Call, format string, describe func() string) {
	if !s.isSilent {
		call.Eventf(format, s.id)
		call.Detail(describe)
	}
}

// describe returns the direction from this end to its peer, as in "client -> api:80".
func (s *stream) describe() string { return s.describeEnd() + " -> " + s.peer.describeEnd() }

func (s *stream) describeEnd() string {
	if s.isServer {
		return describeAddress(s.socket.owner.Name(), s.socket.local)
	}
	return s.socket.owner.Name()
}

// describeListener returns the protocol and the address of s, as in "tcp api:80".
func (s *Socket) describeListener() string {
	return getProtocolName(s.family, s.socketType) + " " + describeAddress(s.owner.Name(), s.local)
}

// describePath returns the direction from s to destination, as in "client -> api:80".
func (s *Socket) describePath(destination address) string {
	to := destination.String()
	if ip := destination.ip; ip.IsValid() {
		if r := s.findRoute(destination); r.target != nil || r.host != "" && !r.destination.ip.IsLoopback() {
			to = describeAddress(r.getNode().process, destination)
		}
	}
	return s.owner.Name() + " -> " + to
}

func describeAddress(process string, a address) string {
	if a.ip.IsValid() {
		return process + ":" + strconv.Itoa(int(a.port))
	}
	return process + ":" + a.path
}

func getProtocolName(family, socketType int) string {
	switch isUnix := family == syscall.AF_UNIX; {
	case socketType == syscall.SOCK_RAW:
		return "ip"
	case socketType == syscall.SOCK_SEQPACKET:
		return "unixpacket"
	case socketType == syscall.SOCK_DGRAM && isUnix:
		return "unixgram"
	case socketType == syscall.SOCK_DGRAM:
		return "udp"
	case isUnix:
		return "unix"
	}
	return "tcp"
}

func describeSize(size int) string {
	if size == 1 {
		return "1 byte"
	}
	return fmt.Sprint(size, " bytes")
}

const (
	maxPreviewSize = 60
	// A first line this short is a header, such as the "*3" of a Redis command, and says too little.
	minLineSize = 8
)

// describePayload returns the size of data and, if it is text, its beginning in quotes.
func describePayload(data []byte) string {
	preview := data[:min(len(data), maxPreviewSize)]
	if end := bytes.IndexAny(preview, "\r\n"); end >= minLineSize {
		preview = preview[:end]
	}
	if len(preview) == 0 || bytes.ContainsFunc(preview[:getCompleteRunesSize(preview)], isBinary) {
		return describeSize(len(data))
	}
	text := describeSize(len(data)) + " " + strconv.Quote(string(preview))
	if len(bytes.TrimSpace(data[len(preview):])) > 0 {
		text += "..."
	}
	return text
}

// getCompleteRunesSize returns the size of text without a rune that its end has cut.
func getCompleteRunesSize(text []byte) int {
	for size := len(text) - 1; size > max(len(text)-utf8.UTFMax, 0); size-- {
		if utf8.RuneStart(text[size]) && !utf8.FullRune(text[size:]) {
			return size
		}
	}
	return len(text)
}

func isBinary(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) && !unicode.IsSpace(r) }
