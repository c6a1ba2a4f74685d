package figure

import (
	"bytes"
	"image"
	"image/png"
	"strconv"
	"strings"
	"time"

	"codeberg.org/go-pdf/fpdf"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
)

// A pdfCanvas writes PDF with embedded Unicode fonts. gonum's own knows only Windows-1252, which has no Greek.
type pdfCanvas struct {
	pen
	doc    *fpdf.Fpdf
	fonts  map[string]bool
	images int
}

func (l *layout) pdf(alt string) ([]byte, error) {
	doc := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt", Size: fpdf.SizeType{Wd: l.size.X.Points(), Ht: l.size.Y.Points()}})
	doc.SetSubject(basicPlane(alt), true)
	// Without the time of day, and in a fixed order, a figure is always the same bytes.
	doc.SetCreationDate(time.Unix(0, 0).UTC())
	doc.SetModificationDate(time.Unix(0, 0).UTC())
	doc.SetCatalogSort(true)
	doc.AddPage()
	doc.SetLineJoinStyle("round")
	l.draw(&pdfCanvas{pen: newPen(l.size.Y), doc: doc, fonts: map[string]bool{}})
	var out bytes.Buffer
	err := doc.Output(&out)
	return out.Bytes(), err
}

// basicPlane replaces the characters beyond U+FFFF, which fpdf cannot encode.
func basicPlane(s string) string {
	return strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '\ufffd'
		}
		return r
	}, s)
}

// ink sets the opacity and returns the colour.
func (c *pdfCanvas) ink() (r, g, b int) {
	c.doc.SetAlpha(float64(c.color.A)/255, "Normal")
	return int(c.color.R), int(c.color.G), int(c.color.B)
}

func (c *pdfCanvas) drawPath(path vg.Path, style string) {
	c.trace(path, func(op byte, p ...vg.Point) {
		switch op {
		case 'm':
			c.doc.MoveTo(p[0].X.Points(), p[0].Y.Points())
		case 'l':
			c.doc.LineTo(p[0].X.Points(), p[0].Y.Points())
		case 'c':
			c.doc.CurveBezierCubicTo(p[0].X.Points(), p[0].Y.Points(), p[1].X.Points(), p[1].Y.Points(), p[2].X.Points(), p[2].Y.Points())
		case 'z':
			c.doc.ClosePath()
		}
	})
	c.doc.DrawPath(style)
}

func (c *pdfCanvas) Stroke(path vg.Path) {
	if c.width <= 0 {
		return
	}
	dashes := make([]float64, len(c.dashes))
	for i, d := range c.dashes {
		dashes[i] = d.Points()
	}
	c.doc.SetDashPattern(dashes, c.dashOffset.Points())
	c.doc.SetLineWidth(c.width.Points())
	c.doc.SetDrawColor(c.ink())
	c.drawPath(path, "D")
}

func (c *pdfCanvas) Fill(path vg.Path) {
	c.doc.SetFillColor(c.ink())
	c.drawPath(path, "F")
}

func (c *pdfCanvas) FillString(face font.Face, at vg.Point, s string) {
	name := face.Name()
	if !c.fonts[name] {
		var source bytes.Buffer
		_, err := face.Face.WriteSourceTo(nil, &source)
		c.doc.SetError(err)
		c.doc.AddUTF8FontFromBytes(name, "", source.Bytes())
		c.fonts[name] = true
	}
	c.doc.SetFont(name, "", face.Font.Size.Points())
	c.doc.SetTextColor(c.ink())
	at = c.page(at)
	c.doc.TransformBegin()
	c.doc.TransformRotate(-c.slant(), at.X.Points(), at.Y.Points())
	c.doc.Text(at.X.Points(), at.Y.Points(), basicPlane(s))
	c.doc.TransformEnd()
}

func (c *pdfCanvas) DrawImage(r vg.Rectangle, img image.Image) {
	data, err := encodePNG(img, png.DefaultCompression)
	c.doc.SetError(err)
	c.images++
	name, options := strconv.Itoa(c.images), fpdf.ImageOptions{ImageType: "png", AllowNegativePosition: true}
	c.doc.RegisterImageOptionsReader(name, options, bytes.NewReader(data))
	corner, size := c.box(r)
	c.doc.SetAlpha(1, "Normal")
	c.doc.ImageOptions(name, corner.X.Points(), corner.Y.Points(), size.X.Points(), size.Y.Points(), false, options, 0, "")
}
