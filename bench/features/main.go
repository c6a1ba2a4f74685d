// Features times what a user waits for, at a small size, the usual one and ten times that: a Go program, the command and a
// notebook cell, each from its start to its end, on the same files and with an empty cache. Run it from the checkout's root.
//
//	go run ./bench/features [-only REGEX] [-sizes 0,1,2] [-cells=false] [-keep DIR]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pnlab/pnlab"
	"github.com/pnlab/pnlab/kernel"
	"github.com/pnlab/pnlab/pnlib"
)

const (
	patience = 20 * time.Second
	imports  = `import ("os"; "github.com/pnlab/pnlab/pnlib"; "github.com/pnlab/pnlab/pnlib/problem")` + "\n"
)

// trial is a feature at one size, with its times in ms.
type trial struct {
	feature
	size                                   int
	dir                                    string
	library, command, cell, again, largest string
}

// process times a program, and gives its peak memory in MB.
func (t *trial) process(program string, arguments ...string) (ms, megabytes string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var complaint strings.Builder
	child, cache := exec.CommandContext(ctx, program, arguments...), filepath.Join(t.dir, "cache")
	child.Dir, child.Env, child.Stderr = t.dir, append(os.Environ(), "PNLAB_CACHE="+cache), &complaint
	start := time.Now()
	err := child.Run()
	ms = fmt.Sprint(time.Since(start).Milliseconds())
	pnlib.Show(os.RemoveAll(cache))
	if ctx.Err() != nil {
		return fmt.Sprint("over ", patience.Milliseconds()), "–"
	} else if err != nil {
		log.Printf("%s, size %d: %v: %s", t.name, t.size, err, &complaint)
		return "fails", "–"
	}
	peak := child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss / 1000
	if runtime.GOOS == "darwin" { // which counts bytes
		peak /= 1000
	}
	return ms, fmt.Sprint(peak)
}

func build(program, source string) {
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, out)
	}
}

// timeProcesses times the command, and one program that holds every trial.
func timeProcesses(root string, trials []*trial) {
	source := "package main\n" + imports + "func main() {\nswitch os.Args[1] {\n"
	for i, t := range trials {
		source += fmt.Sprintf("case \"%d\":\n%s", i, t.statements(t.size, false))
	}
	library, command := filepath.Join(root, "library"), filepath.Join(root, "pnlab")
	pnlib.Show(os.WriteFile(library+".go", []byte(source+"}}\n"), 0o600))
	build(library, library+".go")
	build(command, "./cmd/pnlab")
	// On Linux a child's peak memory starts from its parent's, which this resets.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	for i, t := range trials {
		t.library, t.largest = t.process(library, strconv.Itoa(i))
		if arguments := t.arguments(t.size); arguments != nil {
			t.command, _ = t.process(command, arguments...)
		}
		log.Printf("%d %s, size %d: library %s ms and %s MB, command %s ms", i, t.name, t.size, t.library, t.largest, t.command)
	}
}

// timeCells runs each trial that ended well in a cell, and then in another, which finds what the first left in the cache.
func timeCells(trials []*trial) {
	ctx := context.Background()
	runner := pnlib.Must(pnlib.Must(kernel.New(pnlab.Files, pnlab.Checkout(), io.Discard)).NewRunner(ctx))
	trials = slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t.largest == "–" })
	cells := []string{imports + "%%\npnlib.Show(os.Getpid(), problem.Keys{}.Operator)"}
	for _, t := range trials {
		cache := filepath.Join(t.dir, "cache")
		body := fmt.Sprintf("%%%%\npnlib.Show(os.Chdir(%q), os.Setenv(\"PNLAB_CACHE\", %q))\n%s", t.dir, cache, t.statements(t.size, true))
		cells = append(cells, body, body+"pnlib.Show(1)", fmt.Sprintf("!rm -rf %q", cache))
	}
	notebook, err := runner.ExecuteCells(ctx, cells...)
	pnlib.Show(runner.Close(), err)
	for i, t := range trials {
		t.cell, t.again = fmt.Sprint(notebook.Cells[3*i+1].Elapsed.Milliseconds()), fmt.Sprint(notebook.Cells[3*i+2].Elapsed.Milliseconds())
	}
}

func main() {
	only := flag.String("only", "", "a regular expression for the features to time")
	sizes := flag.String("sizes", "0,1,2", "the sizes: 0 is small, 1 usual and 2 ten times that")
	cells := flag.Bool("cells", true, "time cells too, which needs Jupyter")
	keep := flag.String("keep", "", "a new directory for the programs and files, which then stay")
	flag.Parse()
	pnlib.Show(os.Setenv("PNLAB_CACHE", "off"))
	root := pnlib.Must(filepath.Abs(*keep))
	if *keep == "" {
		root = pnlib.Must(os.MkdirTemp("", "pnlab-features"))
		defer func() { pnlib.Show(os.RemoveAll(root)) }()
	}
	wanted, columns := pnlib.Must(regexp.Compile(*only)), strings.Split(*sizes, ",")
	var trials []*trial
	for _, f := range slices.DeleteFunc(features(), func(f feature) bool { return !wanted.MatchString(f.name) }) {
		for _, size := range columns {
			t := &trial{f, pnlib.Must(strconv.Atoi(size)), filepath.Join(root, strconv.Itoa(len(trials))), "–", "–", "–", "–", "–"}
			pnlib.Show(os.MkdirAll(t.dir, 0o700), f.write(t.dir, t.size))
			trials = append(trials, t)
		}
	}
	if timeProcesses(root, trials); *cells {
		timeCells(trials)
	}
	fmt.Println("| Feature | Library | Command | Cell | Next cell | MB |\n|---|---|---|---|---|---|")
	for row := range slices.Chunk(trials, len(columns)) {
		var library, command, cell []string
		for _, t := range row {
			library, command, cell = append(library, t.library), append(command, t.command), append(cell, t.cell)
		}
		last, join := row[len(row)-1], func(times []string) string { return strings.Join(times, " / ") }
		if last.flags == "-" {
			command = nil
		}
		fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", last.name, join(library), join(command), join(cell), last.again, last.largest)
	}
}
