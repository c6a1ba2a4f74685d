// Instructions counts the arm64 instructions that pnlab fit executes under
// qemu-aarch64, with the portable kernels and with NEON. Run it from the module's
// root on folders that hold problem.toml, data.csv and points.csv:
//
//	python bench/peers.py make square-1e4 square-1e4
//	go run ./bench/instructions square-1e4
//
// QEMU logs each block of instructions when it translates it, and whenever it runs it.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// profile holds the instructions before and after the data are read, and the latter by function.
type profile struct {
	reading, fitting int
	byFunction       map[string]int
}

func main() {
	top := flag.Int("top", 0, "list this many of the fit's costliest functions")
	flag.Parse()
	if err := run(flag.Args(), *top); err != nil {
		log.Fatal(err)
	}
}

func run(folders []string, top int) error {
	dir, err := os.MkdirTemp("", "pnlab-instructions")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "pnlab")
	build := exec.Command("go", "build", "-o", program, "./cmd/pnlab")
	build.Env, build.Stderr = append(os.Environ(), "GOOS=linux", "GOARCH=arm64"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	fmt.Println("| Workload | Fit, portable | Fit, NEON | Share | Start and reading | Share of the whole command |\n|---|---|---|---|---|---|")
	for _, folder := range folders {
		var both [2]profile
		for i, kernels := range []string{"portable", "neon"} {
			if both[i], err = trace(program, folder, kernels); err != nil {
				return err
			}
			counts := both[i].byFunction
			names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
			for _, name := range names[:min(top, len(names))] {
				fmt.Fprintf(os.Stderr, "%-8s %8.2f M  %s\n", kernels, float64(counts[name])/1e6, path.Base(name))
			}
		}
		portable, neon := both[0], both[1]
		fmt.Printf("| %s | %.0f M | %.0f M | %.2f | %.0f M | %.2f |\n", filepath.Base(folder), float64(portable.fitting)/1e6, float64(neon.fitting)/1e6,
			float64(neon.fitting)/float64(portable.fitting), float64(neon.reading)/1e6, float64(neon.reading+neon.fitting)/float64(portable.reading+portable.fitting))
	}
	return nil
}

// trace runs one fit on one thread, so that none spins while it waits for another.
func trace(program, folder, kernels string) (profile, error) {
	qemu := exec.Command("qemu-aarch64", "-d", "in_asm,exec,nochain", "-D", "/dev/fd/3", program, "fit", filepath.Join(folder, "problem.toml"),
		filepath.Join(folder, "data.csv"), "--at", filepath.Join(folder, "points.csv"), "--json", "--no-cache")
	r, w, err := os.Pipe()
	if err != nil {
		return profile{}, err
	}
	qemu.Env = append(os.Environ(), "PNLAB_KERNELS="+kernels, "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1")
	qemu.ExtraFiles, qemu.Stderr = []*os.File{w}, os.Stderr
	if err := errors.Join(qemu.Start(), w.Close()); err != nil {
		return profile{}, err
	}
	p, err := count(r)
	return p, errors.Join(err, r.Close(), qemu.Wait())
}

// block is a run of instructions that QEMU has translated.
type block struct {
	function     string
	length, runs int
}

// count reads QEMU's log, whose lines are like these:
//
//	IN: runtime.main
//	0x00097170:  f94003e0  ldr      x0, [sp]
//	Trace 0: 0x7f359c000200 [0000000001009331/0000000000097170/00000001/00000200] runtime.main
func count(qemuLog io.Reader) (p profile, _ error) {
	blocks := map[string]*block{} // by address, without leading zeros
	var last *block
	fitting, scheduling := false, map[string]bool{}
	lines := bufio.NewScanner(bufio.NewReaderSize(patient{qemuLog}, 1<<16))
	for lines.Scan() {
		switch line := lines.Bytes(); {
		case bytes.HasPrefix(line, []byte("Trace")):
			thread, _, _ := bytes.Cut(line, []byte(":"))
			_, fields, _ := bytes.Cut(line, []byte("/"))
			address, _, _ := bytes.Cut(fields, []byte("/"))
			b := blocks[string(bytes.TrimLeft(address, "0"))]
			if b == nil {
				return p, fmt.Errorf("QEMU ran a block that it did not list: %s", line)
			}
			// Go's monitor thread, and the preemptions that it asks for, follow the clock, which tracing slows.
			switch b.function {
			case "runtime.sysmon", "runtime.newstack":
				scheduling[string(thread)] = true
			case "gogo":
				scheduling[string(thread)] = false
			}
			switch {
			case scheduling[string(thread)]:
			case fitting:
				b.runs++
			default:
				p.reading += b.length
			}
		case bytes.HasPrefix(line, []byte("IN:")):
			last = &block{function: string(bytes.TrimSpace(line[3:]))}
			fitting = fitting || bytes.HasSuffix(line, []byte("pnlib.(*setting).fit"))
		case bytes.HasPrefix(line, []byte("0x")):
			if last.length++; last.length == 1 {
				address, _, _ := bytes.Cut(bytes.TrimLeft(line[2:], "0"), []byte(":"))
				if again := blocks[string(address)]; again != nil {
					last.runs = again.runs
				}
				blocks[string(address)] = last
			}
		}
	}
	if !fitting {
		return p, cmp.Or(lines.Err(), errors.New("the log shows no fit"))
	}
	p.byFunction = map[string]int{}
	for _, b := range blocks {
		p.fitting += b.length * b.runs
		p.byFunction[b.function] += b.length * b.runs
	}
	return p, lines.Err()
}

// patient lets a pipe fill between reads. QEMU writes each line by itself, and waking the reader each time takes longest.
type patient struct{ io.Reader }

func (p patient) Read(b []byte) (int, error) {
	time.Sleep(100 * time.Microsecond)
	return p.Reader.Read(b)
}
