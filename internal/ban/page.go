package ban

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
)

var (
	//go:embed page.html
	pageHTML string
	page     = template.Must(template.New("ban").Parse(pageHTML))

	//go:embed page.css
	pageCSS    string
	pageDigest = sha256.Sum256([]byte(pageCSS))
)

// PagePolicy is the page's Content-Security-Policy.
var PagePolicy = "default-src 'none'; base-uri 'none'; img-src data:; style-src 'sha256-" + base64.StdEncoding.EncodeToString(pageDigest[:]) + "'"

// WritePage writes the page on which a person lifts the ban, by a POST to action.
func (b *Ban) WritePage(w io.Writer, action string) error {
	return page.Execute(w, struct {
		Action string
		Style  template.CSS
		ByHand bool
	}{action, template.CSS(pageCSS), b.Reason == ByHand}) //nolint:gosec // the project's own file
}
