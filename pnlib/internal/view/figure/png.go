package figure

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"sync"

	"golang.org/x/image/draw"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
)

// printDPI is the resolution that journals ask of colour figures.
const printDPI = 300

func (l *layout) png(string) ([]byte, error) {
	c := vgimg.NewWith(vgimg.UseWH(l.size.X, l.size.Y), vgimg.UseDPI(printDPI))
	l.draw(pngCanvas{c})
	return encodePNG(c.Image(), png.BestSpeed) // the default takes four times as long
}

type pngCanvas struct{ *vgimg.Canvas }

// DrawImage is many times quicker than vgimg's, which allows for rotation and for any kind of image.
func (c pngCanvas) DrawImage(r vg.Rectangle, img image.Image) {
	page := c.Image()
	dots := func(l vg.Length) int { return int(math.Round(l.Dots(printDPI))) }
	bottom := page.Bounds().Max.Y
	to := image.Rect(dots(r.Min.X), bottom-dots(r.Max.Y), dots(r.Max.X), bottom-dots(r.Min.Y))
	colours := image.NewRGBA(img.Bounds())
	draw.Draw(colours, colours.Rect, img, colours.Rect.Min, draw.Src)
	draw.ApproxBiLinear.Scale(page, to, colours, colours.Rect, draw.Over, nil) // which is exact when it enlarges
}

// encoders lets images share a compressor, which costs more to make than a small image does to compress.
var encoders encoderPool

type encoderPool struct{ pool sync.Pool }

func (p *encoderPool) Get() *png.EncoderBuffer {
	b, _ := p.pool.Get().(*png.EncoderBuffer)
	return b
}

func (p *encoderPool) Put(b *png.EncoderBuffer) { p.pool.Put(b) }

func encodePNG(img image.Image, level png.CompressionLevel) ([]byte, error) {
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: level, BufferPool: &encoders}).Encode(&out, img)
	return out.Bytes(), err
}
