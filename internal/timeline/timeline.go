// Package timeline draws a run as one HTML file that needs nothing else.
//
// The page holds the run as JSON, and its script puts every name and payload into
// the document as text. It draws only the rows in view, so its speed does not depend
// on their number. A content security policy lets it run that script and load nothing.
package timeline

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"

	"github.com/settlesim/settle/internal/report"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// RenderPage returns the timeline of a run.
func RenderPage(r report.Report) []byte {
	var page bytes.Buffer
	err := template.Must(template.New("page").Parse(markup)).Execute(&page, struct {
		Title, Policy string
		Style         template.CSS
		Script        template.JS
		Run           run
	}{
		Title:  cmp.Or(r.Test, "Settle"),
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", hashSource(style), hashSource(script)),
		Style:  template.CSS(style), Script: template.JS(script), Run: newRun(r),
	})
	if err != nil {
		panic(err) // The run is plain data.
	}
	return page.Bytes()
}

func hashSource(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
