package pnlib_test

import (
	"os"
	"testing"
)

// TestMain keeps the tests' results out of the user's cache.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "pnlib")
	if err == nil {
		err = os.Setenv("PNLAB_CACHE", dir)
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	m.Run()
}
