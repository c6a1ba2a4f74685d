package figure

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"math"
	"slices"
	"strconv"

	"golang.org/x/image/font/sfnt"
	"gonum.org/v1/plot/vg"
)

// svgUnits is the number of SVG units in a point. Coordinates are whole units.
const svgUnits = 20

// An svgCanvas writes compact SVG: relative whole coordinates, and a few bytes for a dot.
// gonum's own takes several times the space and needs the viewer to have its fonts.
type svgCanvas struct {
	pen
	out     []byte
	err     error
	glyphs  map[character]glyph
	defined map[string]bool
	buffer  sfnt.Buffer
}

func (l *layout) svg(alt string) ([]byte, error) {
	c := &svgCanvas{pen: newPen(l.size.Y), glyphs: map[character]glyph{}, defined: map[string]bool{}}
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="%.1fpt" height="%.1fpt" viewBox="0 0 %d %d"`+
		` role="img" fill="none" stroke-linejoin="round"><title>%s</title>`,
		l.size.X, l.size.Y, units(l.size.X), units(l.size.Y), escape(alt))
	l.draw(c)
	c.printf("</svg>\n")
	return c.out, c.err
}

func units(x vg.Length) int { return int(math.Round(float64(x) * svgUnits)) }

func (c *svgCanvas) printf(format string, args ...any) { c.out = fmt.Appendf(c.out, format, args...) }

func (c *svgCanvas) paint(property string) {
	c.printf(` %s="#%02x%02x%02x"`, property, c.color.R, c.color.G, c.color.B)
	if c.color.A < 255 {
		c.printf(` %s-opacity="%.2f"`, property, float64(c.color.A)/255)
	}
}

// pathData is the text of a path, in relative steps between whole coordinates.
type pathData struct {
	text      []byte
	at, start [2]int
	previous  byte
}

func (d *pathData) add(op byte, points [][2]int) {
	repeats := op == d.previous && op != 'm' || op == 'l' && d.previous == 'm'
	if !repeats {
		d.text = append(d.text, op)
	}
	to, space := d.start, repeats
	for _, to = range points {
		for axis := range to {
			step := to[axis] - d.at[axis]
			if step >= 0 && space {
				d.text = append(d.text, ' ')
			}
			d.text, space = strconv.AppendInt(d.text, int64(step), 10), true
		}
	}
	if d.at, d.previous = to, op; op == 'm' {
		d.start = to
	}
}

// data writes the outline of a path and ends its element.
func (c *svgCanvas) data(path vg.Path) {
	var data pathData
	c.trace(path, func(op byte, points ...vg.Point) {
		var whole [3][2]int
		for i, p := range points {
			whole[i] = [2]int{units(p.X), units(p.Y)}
		}
		data.add(op, whole[:len(points)])
	})
	c.printf(` d="%s"/>`, data.text)
}

func (c *svgCanvas) Stroke(path vg.Path) {
	if c.width <= 0 {
		return
	}
	c.printf(`<path stroke-width="%d"`, units(c.width))
	c.paint("stroke")
	if len(c.dashes) > 0 {
		c.printf(` stroke-dashoffset="%d" stroke-dasharray="%d`, units(c.dashOffset), units(c.dashes[0]))
		for _, d := range c.dashes[1:] {
			c.printf(" %d", units(d))
		}
		c.printf(`"`)
	}
	c.data(path)
}

func (c *svgCanvas) Fill(path vg.Path) {
	if dots, radius := asDots(path); dots != nil {
		c.printf(`<path stroke-linecap="round" stroke-width="%d"`, units(2*radius))
		c.paint("stroke")
		c.data(dots)
		return
	}
	c.printf("<path")
	c.paint("fill")
	c.data(path)
}

// asDots turns a path of equal discs into strokes of no length, which round caps make into the same discs.
func asDots(path vg.Path) (dots vg.Path, radius vg.Length) {
	for disc := range slices.Chunk(path, 3) {
		if len(disc) < 3 || disc[1].Type != vg.ArcComp || disc[1].Angle != 2*math.Pi || disc[1].Radius != path[1].Radius {
			return nil, 0
		}
		dots.Move(disc[1].Pos)
		dots.Line(disc[1].Pos)
		radius = disc[1].Radius
	}
	return dots, radius
}

func (c *svgCanvas) DrawImage(r vg.Rectangle, img image.Image) {
	data, err := encodePNG(img, png.DefaultCompression)
	c.err = cmp.Or(c.err, err)
	corner, size := c.box(r)
	c.printf(`<image x="%d" y="%d" width="%d" height="%d" preserveAspectRatio="none" xlink:href="data:image/png;base64,%s"/>`,
		units(corner.X), units(corner.Y), units(size.X), units(size.Y), base64.StdEncoding.EncodeToString(data))
}
