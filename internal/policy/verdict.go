package policy

// Verdict is what became of a request.
type Verdict uint8

// The verdicts, from the mildest to the hardest. Each has a row in the table below.
const (
	Unbound Verdict = iota
	Exempt
	Allowed
	TooFast
	Disallowed
	Banned
	Impostor

	// Verdicts is how many there are.
	Verdicts = iota
)

// verdicts is all that the metrics, the statistics and the report know of a verdict.
var verdicts = [Verdicts]struct {
	name    string
	refuses bool
}{
	Unbound:    {"unbound", false},
	Exempt:     {"exempt", false},
	Allowed:    {"allowed", false},
	TooFast:    {"too_fast", true},
	Disallowed: {"disallowed", true},
	Banned:     {"banned", true},
	Impostor:   {"impostor", true},
}

func (v Verdict) String() string { return verdicts[v].name }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Refuses reports whether enforcing the verdict keeps the request from the site.
func (v Verdict) Refuses() bool { return verdicts[v].refuses }
