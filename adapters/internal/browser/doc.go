// Package browser tests the timeline in headless Chromium. It has no code of its own.
//
// The tests open only files that they write. They skip if there is no chromium on
// the PATH, unless SETTLE_NEED_CHROMIUM is set. With -screenshots=DIR they also
// save what the browser shows.
package browser
