package pnlib

import "testing"

// KeepEverything makes the cache keep even quick results until the test ends.
func KeepEverything(t *testing.T) {
	usual := worthKeeping
	worthKeeping = -1
	t.Cleanup(func() { worthKeeping = usual })
}
