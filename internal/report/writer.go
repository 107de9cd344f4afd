package report

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A textWriter builds the text of a report, and escapes the user's part of it for a terminal.
type textWriter struct {
	strings.Builder
	full      bool // full disables truncation.
	truncated bool // truncated means that something was omitted.
}

const (
	// A cell wider than maxColumnWidth shifts only its own line to the right.
	maxColumnWidth = 64
	// A cell wider than maxCellWidth is truncated.
	maxCellWidth = 200
)

func (w *textWriter) writeLine(text string) { w.WriteString(escapeText(text, false) + "\n") }

// writeLines writes text without truncation, and keeps its newlines and tabs.
func (w *textWriter) writeLines(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		w.WriteString(escapeText(line, true) + "\n")
	}
}

// writeMessage writes text, truncated to maxMessageLines and maxMessageWidth.
func (w *textWriter) writeMessage(text string) {
	lines := strings.Split(text, "\n")
	shownCount := w.truncateCount(len(lines), maxMessageLines)
	for _, line := range lines[:shownCount] {
		w.writeLines(w.truncateText(line, maxMessageWidth))
	}
	if shownCount < len(lines) {
		w.writeLine("(" + FormatCount(len(lines)-shownCount, "line") + " left out)")
	}
}

// truncateCount returns how many of count items to show, and records any truncation.
func (w *textWriter) truncateCount(count, limit int) int {
	if w.full || count <= limit {
		return count
	}
	w.truncated = true
	return limit
}

// truncateText returns at most maxWidth runes of text, and records any truncation.
func (w *textWriter) truncateText(text string, maxWidth int) string {
	runeCount := 0
	for i := range text {
		if runeCount++; w.truncateCount(runeCount, maxWidth) < runeCount {
			return text[:i] + "…"
		}
	}
	return text
}

// writeTable aligns the columns of table. The last cell of a line does not widen its column.
func (w *textWriter) writeTable(table [][]string) {
	var widths []int
	for _, cells := range table {
		for i := range cells {
			if cells[i] = escapeText(w.truncateText(cells[i], maxCellWidth), false); i == len(widths) {
				widths = append(widths, 0)
			}
			if i < len(cells)-1 {
				widths[i] = max(widths[i], min(utf8.RuneCountInString(cells[i]), maxColumnWidth))
			}
		}
	}
	for _, cells := range table {
		padding := 0
		for i, cell := range cells {
			if cell != "" {
				w.WriteString(strings.Repeat(" ", padding))
				w.WriteString(cell)
				padding = 0
			}
			padding += max(widths[i]-utf8.RuneCountInString(cell), 0) + 2
		}
		w.WriteByte('\n')
	}
}

// escapeText replaces control characters and invalid UTF-8 with Go's escape sequences.
func escapeText(text string, keepTabs bool) string {
	needsEscape := func(r rune) bool {
		return r == utf8.RuneError || !unicode.IsGraphic(r) && (r != '\t' || !keepTabs)
	}
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if needsEscape(r) {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}
