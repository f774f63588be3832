package ban

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const tokenLife = time.Hour

// Token returns what a person at ip must send back to lift the ban. It is signed
// with the ban's own secret, so it works after a restart and on any server that has the ban.
func (b *Ban) Token(now time.Time, ip netip.Addr) string {
	return b.sign(now.Add(tokenLife).Unix(), ip)
}

// Accepts reports whether a token is this ban's, is for ip, and has not expired.
func (b *Ban) Accepts(now time.Time, ip netip.Addr, token string) bool {
	text, _, _ := strings.Cut(token, "-")
	expiry, err := strconv.ParseInt(text, 10, 64)
	return err == nil && b.Secret != "" && now.Unix() < expiry && hmac.Equal([]byte(token), []byte(b.sign(expiry, ip)))
}

func (b *Ban) sign(expiry int64, ip netip.Addr) string {
	mac := hmac.New(sha256.New, []byte(b.Secret))
	fmt.Fprint(mac, expiry, " ", ip)
	return fmt.Sprintf("%d-%x", expiry, mac.Sum(nil)[:16])
}
