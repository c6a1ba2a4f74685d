package batch

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/pnlab/pnlab/pnlib"
)

// entry is a line of a journal, after its checksum. JSON keeps every bit of a finite number.
type entry struct {
	Task int `json:"task"`
	pnlib.Outcome
}

// checksum covers the identity too, so that a line from another study or version never counts.
func (id identity) checksum(text []byte) string {
	return fmt.Sprintf("%08x", crc32.Update(crc32.ChecksumIEEE([]byte(id.Study+id.Sources)), crc32.IEEETable, text))
}

// journal is a file to which one process appends its outcomes. Network file
// systems promise neither locks nor appends by several writers.
type journal struct {
	identity
	mu     sync.Mutex
	file   *os.File
	synced time.Time
}

func (b *Batch) newJournal() (*journal, error) {
	file, err := os.OpenFile(b.path(journalDir, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return &journal{identity: b.identity, file: file}, err
}

func (j *journal) add(task int, o pnlib.Outcome) error {
	text, err := json.Marshal(entry{task, o})
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// A write outlives the process. Only a crash of the machine needs the sync, which can take longer than a replicate.
	if _, err = fmt.Fprintf(j.file, "%s %s\n", j.checksum(text), text); err == nil && time.Since(j.synced) > time.Second {
		err, j.synced = j.file.Sync(), time.Now()
	}
	if err != nil {
		return fmt.Errorf("a replicate cannot be kept, but the earlier ones are: %w", err)
	}
	return nil
}

func (j *journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return errors.Join(j.file.Sync(), j.file.Close())
}

// outcomes reads all journals. A line that is cut short or damaged leaves its task undone.
func (b *Batch) outcomes() (outcomes []pnlib.Outcome, done []bool, err error) {
	outcomes, done = make([]pnlib.Outcome, b.size), make([]bool, b.size)
	files, err := os.ReadDir(b.path(journalDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, file := range files {
		if file.IsDir() {
			continue
		}
		content, err := os.ReadFile(b.path(journalDir, file.Name()))
		if err != nil {
			return nil, nil, err
		}
		for line := range bytes.Lines(content) {
			var e entry
			sum, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
			if string(sum) == b.identity.checksum(text) && json.Unmarshal(text, &e) == nil && e.Task >= 0 && e.Task < b.size {
				outcomes[e.Task], done[e.Task] = e.Outcome, true
			}
		}
	}
	return outcomes, done, nil
}
