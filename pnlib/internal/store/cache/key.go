package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/store/archive"
)

// Key is the hash of a sequence of typed values. It is immutable: each method
// returns the key of a longer sequence, as in
//
//	NewKey("draws").Exprs(operator).Floats(values).Values(seed)
//
// Get and Put add the identity of pnlib's code themselves.
//
// A key is lost once something without a content hash has gone into it. Nothing is kept under it.
type Key struct {
	sum  [sha256.Size]byte
	lost bool
}

// NoKey is lost.
var NoKey = Key{lost: true}

// NewKey starts the key of a kind of result. If the cache is off it is lost, which spares the hashing.
func NewKey(kind string) Key { return Key{lost: Dir() == ""}.Text(kind) }

// Fingerprint starts a key that serves as an identity, whether or not the cache is on.
func Fingerprint(kind string) Key { return Key{}.Text(kind) }

// Lost reports whether the key identifies nothing.
func (k Key) Lost() bool { return k.lost }

// Unless returns the key, or a lost one if the condition holds.
func (k Key) Unless(lost bool) Key { return Key{k.sum, k.lost || lost} }

// with hashes a single value after the key so far, so no two sequences run together.
func (k Key) with(tag byte, value []byte) Key {
	if k.lost {
		return k
	}
	return Key{sum: sha256.Sum256(append(append(k.sum[:], tag), value...))}
}

// Text appends a string.
func (k Key) Text(s string) Key { return k.with('s', []byte(s)) }

// Values appends values that fmt prints in full.
func (k Key) Values(values ...any) Key {
	for _, v := range values {
		if !k.lost {
			k = k.Text(fmt.Sprint(v))
		}
	}
	return k
}

// Exprs appends expressions, of which any may be nil.
func (k Key) Exprs(es ...*expr.Expr) Key {
	for _, e := range es {
		hash, ok := "", true
		if e != nil && !k.lost {
			hash, ok = e.Key()
		}
		k = k.Text(hash).Unless(!ok)
	}
	return k
}

// Join appends another key.
func (k Key) Join(other Key) Key { return k.Text(other.String()).Unless(other.lost) }

// Floats appends the bits of a slice, at about the speed of reading it.
func (k Key) Floats(v []float64) Key {
	return k.bulk('F', unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(v))), 8*len(v)))
}

// bulk condenses blocks by xxHash first: SHA-256 of a data set can take longer than its fit.
// A changed block goes unnoticed with probability 2⁻⁶⁴.
func (k Key) bulk(tag byte, b []byte) Key {
	const block = 1 << 18
	if k.lost {
		return k
	}
	sums := make([]byte, 8*((len(b)+block-1)/block))
	par.Ranges(len(b), block, func(_, lo, hi int) {
		binary.LittleEndian.PutUint64(sums[lo/block*8:], xxhash.Sum64(b[lo:hi]))
	})
	return k.Values(len(b)).with(tag, sums)
}

// String returns the key as 64 hexadecimal digits.
func (k Key) String() string { return hex.EncodeToString(k.sum[:]) }

// File appends the whole content of a file.
func (k Key) File(f archive.File) Key {
	k = k.Text(string(f.Meta))
	for _, name := range slices.Sorted(maps.Keys(f.Arrays)) {
		k = k.Text(name).Floats(f.Arrays[name].Data)
	}
	return k
}
