package display

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/figure"
)

// An explorer has at most this many frames, and takes at most this many bytes in a notebook.
const maxFrames, maxExplorerBytes = 60, 280_000

// An Explorer is a slider over figures that were drawn beforehand, so it moves with no kernel behind it.
// Where scripts do not run, as in an untrusted notebook or on a code host, it is its first figure.
type Explorer struct {
	label  string
	values []string
	frames []figure.Figure
}

// NewExplorer returns a slider that shows frames[i] at label = values[i]. Values are written as in a [Table].
func NewExplorer[T any](label string, values []T, frames []figure.Figure) Explorer {
	e := Explorer{label: label, frames: slices.Clone(frames)}
	for _, v := range values {
		e.values = append(e.values, rounded(v))
	}
	return e
}

// A frame is what the page needs at one position of the slider.
type frame struct{ Value, SVG, Alt, Caption string }

// slide runs when the slider moves. It is an attribute, so it needs no ids and works wherever the fragment is put.
const slide = `const r=this.closest('.pnlib-explorer'),q=s=>r.querySelector(s);` +
	`r.all??=fetch('data:;base64,'+r.dataset.frames).then(x=>new Response(x.body.pipeThrough(new DecompressionStream('gzip'))).json());` +
	`r.all.then(a=>{const f=a[this.value],i=q('img');i.src='data:image/svg+xml,'+encodeURIComponent(f.SVG);i.alt=f.Alt;` +
	`q('b').textContent=f.Value;q('p').innerHTML=f.Caption;this.setAttribute('aria-valuetext',f.Value)})`

func (e Explorer) check() error {
	switch n := len(e.frames); {
	case n == 0:
		return errors.New("explorer: no values to explore")
	case n != len(e.values):
		return fmt.Errorf("explorer: %d values but %d figures", len(e.values), n)
	case n > maxFrames:
		return fmt.Errorf("explorer: %d values, but at most %d fit in a notebook", n, maxFrames)
	}
	return nil
}

// output lowers the detail of the frames until the whole fits.
func (e Explorer) output() (output, error) {
	if err := e.check(); err != nil {
		return output{}, err
	}
	frames := make([]frame, len(e.frames))
	for budget := figure.MaxBytes; ; {
		largest := 0
		for i, f := range e.frames {
			svg, alt, err := figure.Screen(f, budget)
			if err != nil {
				return output{}, fmt.Errorf("explorer: at %s = %s, of %d values: %w", e.label, e.values[i], len(frames), err)
			}
			frames[i], largest = frame{e.values[i], string(svg), alt, figure.HTML(f.Caption())}, max(largest, len(svg))
		}
		markup, err := e.markup(frames)
		if err != nil {
			return output{}, err
		}
		size := len(markup) + len(frames[0].SVG)
		if size <= maxExplorerBytes {
			out := rich(markup, e.describe(frames[0].Alt))
			out.forms[mimeSVG], out.alt = frames[0].SVG, frames[0].Alt
			return out, nil
		}
		budget = int(float64(largest) * min(0.9, maxExplorerBytes/float64(size)))
	}
}

func (e Explorer) describe(first string) string {
	return fmt.Sprintf("Slider over %s = %s. At %s: %s", e.label, strings.Join(e.values, ", "), e.values[0], first)
}

// markup shows the first frame as a plain image and packs all of them into an attribute, which a sanitiser drops.
func (e Explorer) markup(frames []frame) (string, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	encoder := json.NewEncoder(zip)
	encoder.SetEscapeHTML(false)
	if err := errors.Join(encoder.Encode(frames), zip.Close()); err != nil {
		return "", err
	}
	first, encode := frames[0], base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`<div class="pnlib-explorer %s" data-frames="%s"><label style="display:block;margin:0.4em 0">`+
		`<input type="range" min="0" max="%d" value="0" autocomplete="off" aria-valuetext="%s" style="width:16em;vertical-align:middle" oninput="%s"> %s = <b>%[4]s</b></label>`+
		`<img src="data:image/svg+xml;base64,%[7]s" alt="%s" style="max-width:100%%"><p style="max-width:46em">%s</p></div>`,
		literal, encode(packed.Bytes()), len(frames)-1, html.EscapeString(first.Value), slide, figure.HTML(e.label),
		encode([]byte(first.SVG)), html.EscapeString(first.Alt), first.Caption), nil
}

// String returns the text alternative, or else the explorer's error.
func (e Explorer) String() string {
	if err := e.check(); err != nil {
		return err.Error()
	}
	return e.describe(e.frames[0].String())
}

// Save writes the explorer as a web page that needs no other file. The path must end in .html.
func (e Explorer) Save(path string) error {
	if !strings.EqualFold(filepath.Ext(path), ".html") {
		return fmt.Errorf("cannot save an explorer as %q; end its name in .html", path)
	}
	out, err := e.output()
	if err != nil {
		return err
	}
	return save(path, page(e.label, out.forms[mimeHTML]))
}

func page(title, body string) string {
	return `<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>` +
		html.EscapeString(title) + `</title><style>body{font-family:sans-serif}td,th{padding:0.2em 0.6em}</style>` + body + "</html>\n"
}
