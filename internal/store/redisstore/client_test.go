package redisstore

import (
	"fmt"
	"os"
	"testing"
)

func TestAServersErrorLosesThePassword(t *testing.T) {
	equal(t, "error", redactPassword(fmt.Errorf("ERR unknown command 'AUTH' 'hunter2': %w", os.ErrInvalid), "hunter2").Error(),
		"ERR unknown command 'AUTH' 'xxxxx': invalid argument")
}
