package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var figureExtensions = []string{".svg", ".png", ".pdf"}

// checkExtension accepts an empty path, which is a flag that was not given.
func checkExtension(flag, path string, extensions ...string) error {
	if path == "" || slices.Contains(extensions, strings.ToLower(filepath.Ext(path))) {
		return nil
	}
	last := len(extensions) - 1
	return fmt.Errorf("the name after %s must end in %s or %s", flag, strings.Join(extensions[:last], ", "), extensions[last])
}

// checkOutputs makes sure, before long work, that each output can be written
// and is no other file of the command. Empty paths are flags that were not given.
func checkOutputs(inputs, outputs []string) error {
	for i, path := range outputs {
		if path == "" {
			continue
		}
		same := func(other string) bool { return other != "" && sameFile(path, other) }
		if slices.ContainsFunc(inputs, same) {
			return fmt.Errorf("%s is an input of this command, and is not overwritten; name another file", path)
		}
		if slices.ContainsFunc(outputs[:i], same) {
			return fmt.Errorf("%s is named for two outputs; give each a file of its own", path)
		}
		if err := checkWritable(path); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	return nil
}

// sameFile sees through links, and compares files that do not exist yet by directory and name.
func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	if errA == nil || errB == nil {
		return errA == nil && errB == nil && os.SameFile(first, second)
	}
	return a == b || filepath.Base(a) == filepath.Base(b) && a != filepath.Dir(a) && sameFile(filepath.Dir(a), filepath.Dir(b))
}

func checkWritable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; name a file instead")
	}
	trial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}
