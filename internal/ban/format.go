package ban

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// The file is JSON, one value to a line: a header, then versions of records.

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

var currentHeader = header{"caddy-robots-bans", 1}

// No record comes near this: its host and names are bounded.
const longestLine = 64 << 10

var (
	errDamaged = errors.New("the file is damaged")
	errNewer   = errors.New("the file is from a newer release")
)

// Decode reads one record.
func Decode(line []byte) (*Ban, error) {
	b := new(Ban)
	if err := json.Unmarshal(line, b); err != nil {
		return nil, err
	}
	if b.Bot == "" || b.Until.IsZero() || b.Updated.IsZero() || b.Forget.IsZero() {
		return nil, errors.New("not a ban")
	}
	return b, nil
}

// readRecords passes on every record that it can read, also in a damaged file.
func readRecords(r io.Reader, take func(*Ban)) (err error) {
	reader := bufio.NewReaderSize(r, longestLine)
	for lines := 0; ; lines++ {
		line, readErr := reader.ReadSlice('\n')
		switch {
		case errors.Is(readErr, io.EOF) && len(line) == 0:
			return err
		case readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, bufio.ErrBufferFull):
			return readErr
		}
		var h header
		intact := lines == 0 && json.Unmarshal(line, &h) == nil && h == currentHeader
		if h.Format == currentHeader.Format && h.Version > currentHeader.Version {
			return fmt.Errorf("%w: its format has version %d", errNewer, h.Version)
		}
		if b, decodeErr := Decode(line); decodeErr == nil {
			take(b)
			intact = lines > 0
		}
		if !intact && len(bytes.TrimSpace(line)) > 0 && err == nil {
			err = fmt.Errorf("%w at line %d", errDamaged, lines+1)
		}
	}
}

func writeRecords(w io.Writer, withHeader bool, bans []*Ban) error {
	buffered := bufio.NewWriterSize(w, longestLine)
	encoder := json.NewEncoder(buffered)
	if withHeader {
		if err := encoder.Encode(currentHeader); err != nil {
			return err
		}
	}
	for _, b := range bans {
		if err := encoder.Encode(b); err != nil { //nolint:gosec // the secret must outlive a restart; only the owner can read the file
			return err
		}
	}
	return buffered.Flush()
}
