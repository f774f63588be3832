package redisstore

import (
	"context"
	"encoding/hex"
	"fmt"
	"time"
)

// shareKey has all servers sign with one key, so that they honour each other's passes, also while Redis is down.
// It asks when the server connects, when Redis has lost data, and once a minute.
func (s *Store) shareKey(ctx context.Context) error {
	if s.isConnected() && time.Since(s.syncState.keyShared) < time.Minute {
		return nil
	}
	shared, err := s.scripts.secret.Run(ctx, s.client, []string{signingKey}, hex.EncodeToString([]byte(s.Keys.Newest()))).Text()
	if err != nil {
		return fmt.Errorf("sharing the signing key: %w", err)
	}
	key, _ := hex.DecodeString(shared) // Adopt ignores what is no key
	s.Keys.Adopt(string(key))
	s.syncState.keyShared = time.Now()
	return nil
}
