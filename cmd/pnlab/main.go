// Pnlab sets up and opens the notebook course, and runs pnlib from the command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"

	_ "github.com/pnlab/pnlab/pnlib/xlsx" // Data files may be workbooks.
)

// cli lists the commands. Each has a Run method, which may ask for a context.Context.
type cli struct {
	Lab       labCmd        `cmd:"" help:"Set everything up and open the course in JupyterLab."`
	Install   installCmd    `cmd:"" help:"Set everything up."`
	Doctor    doctorCmd     `cmd:"" help:"Say what is wrong with the set-up and how to mend it."`
	Uninstall uninstallCmd  `cmd:"" help:"Remove the kernel, its tools and this program. Notebooks stay."`
	Execute   runCmd        `cmd:"" name:"run" help:"Execute notebooks and save their outputs in place."`
	Export    exportCmd     `cmd:"" help:"Execute your copy of the course and write it as static HTML."`
	Fit       fitCmd        `cmd:"" help:"Compute the posterior for a problem file and a data file."`
	Solve     solveCmd      `cmd:"" help:"Solve the equations in a problem file, with an error bar."`
	Study     studyCmd      `cmd:"" help:"Run the study in a file, here or with Slurm, or go on with it."`
	Share     studyShareCmd `cmd:"" name:"study-share" hidden:""`
}

func main() {
	expectLive(0)
	floor := make([]byte, floorBytes)
	defer runtime.KeepAlive(floor)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // A second interrupt ends the program at once.
	command := kong.Parse(&cli{},
		kong.Name("pnlab"),
		kong.Description("Bayesian probabilistic numerics in Go notebooks."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.BindToProvider(newLab),
	)
	command.FatalIfErrorf(command.Run())
}
