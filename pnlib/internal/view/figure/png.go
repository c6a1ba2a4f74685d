package figure

import (
	"bytes"
	"image"
	"image/png"
	"sync"

	"gonum.org/v1/plot/vg/vgimg"
)

// printDPI is the resolution that journals ask of colour figures.
const printDPI = 300

func (l *layout) png(string) ([]byte, error) {
	c := vgimg.NewWith(vgimg.UseWH(l.size.X, l.size.Y), vgimg.UseDPI(printDPI))
	l.draw(c)
	return encodePNG(c.Image(), png.BestSpeed) // the default takes four times as long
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
