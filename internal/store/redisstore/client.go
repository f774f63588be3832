package redisstore

import (
	"errors"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// errURL does not quote the URL, as any part of a mistyped URL may be the password.
var errURL = errors.New("bad URL: expected redis://[[user]:password@]host[:port][/db], rediss:// for TLS, or unix://; percent-encode any of /?#% in the password")

// ParseURL returns the options of a client that never waits or retries by itself.
func ParseURL(text string) (*redis.Options, error) {
	text = strings.TrimSpace(text)
	options, err := redis.ParseURL(text)
	if u, _ := url.Parse(text); err != nil || u.Fragment != "" || u.Opaque != "" || u.User == nil && strings.Contains(text, "@") {
		return nil, errURL
	}
	options.ContextTimeoutEnabled, options.MaxRetries, options.DialerRetries = true, -1, 1
	options.DialTimeout = syncTimeout
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return options, nil
}

// redactPassword hides the password in an error, as Redis may quote the command that it refuses.
func redactPassword(err error, password string) error {
	if password != "" && strings.Contains(err.Error(), password) {
		return errors.New(strings.ReplaceAll(err.Error(), password, "xxxxx"))
	}
	return err
}
