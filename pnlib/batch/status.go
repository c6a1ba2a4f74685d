package batch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pnlab/pnlab/pnlib"
)

// Status says how far a study is.
type Status struct {
	// Done counts the finished replicates, out of all Replicates.
	Done, Replicates int
	// Jobs lists the jobs of Slurm, unless there were none or every replicate is done.
	Jobs []Job
	// Result is the path of the result, once it is saved.
	Result string
	done   []bool
}

// Job is one job of a study's array.
type Job struct {
	// ID is Slurm's, while the job is in the queue.
	ID string
	// State is "done", "stopped" or, in the queue, Slurm's word.
	State string
	// Reason says why the job waits, or holds the end of a stopped job's log.
	Reason           string
	Done, Replicates int
}

const stateDone, stateStopped = "done", "stopped"

func (j Job) queued() bool { return j.ID != "" }

// Status reads the directory and, if jobs went out, Slurm's queue.
func (b *Batch) Status(ctx context.Context) (s Status, err error) {
	if b.finished {
		return Status{Done: b.size, Replicates: b.size, Result: b.result}, nil
	}
	// The queue comes first, or a job that ended between the two would seem to have stopped short.
	jobs, queueErr := b.queue(ctx)
	if _, s.done, err = b.outcomes(); err != nil {
		return s, err
	}
	if s.Done, s.Replicates = share(s.done, 0, 1); s.Done == s.Replicates {
		return s, nil
	}
	if queueErr != nil {
		return s, fmt.Errorf("%d of %d replicates are done, but the state of the jobs is not known: %w", s.Done, s.Replicates, queueErr)
	}
	for i, j := range jobs {
		switch j.Done, j.Replicates = share(s.done, i, len(jobs)); {
		case j.queued():
		case j.Done == j.Replicates:
			j.State = stateDone
		default:
			j.State, j.Reason = stateStopped, b.lastWords(i)
		}
		s.Jobs = append(s.Jobs, j)
	}
	return s, nil
}

// lastWords returns the line of a job's log that best says why its last run stopped.
func (b *Batch) lastWords(job int) string {
	log, _ := os.ReadFile(b.path(logDir, strconv.Itoa(job)+".log"))
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	// Slurm's line, with the cause of a signal, comes just before or after the program's.
	for _, line := range slices.Backward(lines[max(0, len(lines)-2):]) {
		if strings.Contains(line, "***") {
			return line
		}
	}
	if last := lines[len(lines)-1]; last != "" {
		return last
	}
	return "no log: it never started, or its node cannot see the directory"
}

// String returns the unfinished jobs, the count of replicates and the next step.
func (s Status) String() string {
	var text strings.Builder
	table, stopped := pnlib.Table{Columns: []string{"job", "in Slurm", "state", "done", "of", "reason"}}, 0
	for i, j := range s.Jobs {
		if j.State != stateDone {
			table.Rows = append(table.Rows, []any{i, j.ID, j.State, j.Done, j.Replicates, j.Reason})
		}
		if j.State == stateStopped {
			stopped++
		}
	}
	if table.Rows != nil {
		fmt.Fprintf(&text, "%v\n\n", table)
	}
	fmt.Fprintf(&text, "%d of %d replicates are done.", s.Done, s.Replicates)
	switch {
	case s.Result != "":
		fmt.Fprintf(&text, " The result is in %s.", s.Result)
	case s.Done == s.Replicates:
		text.WriteString(" Save the result with --merge.")
	case stopped > 0:
		fmt.Fprintf(&text, " %d of %d jobs stopped short; --slurm submits them again.", stopped, len(s.Jobs))
	}
	return text.String() + "\n"
}
