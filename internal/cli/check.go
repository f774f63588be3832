package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caddyrobots/caddy-robots/internal/policy"
)

type checkFlags struct {
	siteFlags
	admin                   adminFlags
	agent, ip, host, expect string
	live                    bool
	// offline names the flags that --live replaces.
	offline []string
}

func checkCommand() *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:   "check (--file <robots.txt> | --live) --agent <User-Agent> <URL>...",
		Short: "Says whether a client may fetch URLs, and why",
		Long: `Judges URLs as the server would: the client's class and names, the group that
binds it, its delay, and for each URL the verdict and the deciding line.

Exits with 0 if all pass, 2 if any is refused, and 1 on an error.
With --expect, it exits with 2 if any verdict is not the one expected.`,
		Example: `  caddy robots check --file robots.txt --agent GPTBot/1.4 /private/a https://example.org/
  caddy robots check --live --ip 192.0.2.1 --agent GPTBot/1.4 https://example.org/
  caddy robots check --file robots.txt --expect verdicts.txt`,
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.live, "live", false, "Ask the running server, with all its options and bans")
	cmd.Flags().VisitAll(func(other *pflag.Flag) {
		if other.Name != "live" {
			flags.offline = append(flags.offline, other.Name)
		}
	})
	flags.admin.register(cmd)
	cmd.Flags().StringVarP(&flags.agent, "agent", "a", "", "The client's User-Agent header (required, but for --expect)")
	cmd.Flags().StringVar(&flags.ip, "ip", "", "With --live: the client's address")
	cmd.Flags().StringVar(&flags.host, "host", "", "With --live: the site of a URL that is only a path")
	cmd.Flags().StringVar(&flags.expect, "expect", "", "A file with a verdict, a URL and a User-Agent on each line")
	cmd.MarkFlagsOneRequired("agent", "expect")
	cmd.MarkFlagsMutuallyExclusive("agent", "expect")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, urls []string) error {
	if (len(urls) == 0) == (f.expect == "") {
		return errors.New("expected at least one URL or path, such as /private/a, or else --expect")
	}
	check, err := f.checker(cmd)
	if err != nil {
		return err
	}
	if f.expect != "" {
		return checkExpected(cmd, f.expect, check)
	}
	var result CheckResult
	for _, url := range slices.Backward(urls) {
		later := result.URLs
		if result, err = check(f.agent, url); err != nil {
			return err
		}
		result.URLs = append(result.URLs, later...)
	}
	if err := show(cmd, result); err != nil {
		return err
	}
	return exitIf(cmd, slices.ContainsFunc(result.URLs, func(u CheckedURL) bool { return u.Verdict.Refuses() }))
}

// checker judges one URL.
type checker func(agent, url string) (CheckResult, error)

func (f *checkFlags) checker(cmd *cobra.Command) (checker, error) {
	if given := slices.IndexFunc(f.offline, cmd.Flags().Changed); f.live && given >= 0 {
		return nil, fmt.Errorf("--live uses the server's own file and options: expected no --%s with it", f.offline[given])
	}
	if f.live {
		return func(agent, target string) (CheckResult, error) {
			if err := checkURL(target); err != nil {
				return CheckResult{}, err
			}
			return request[CheckResult](cmd, f.admin, http.MethodGet, "/robots/check?"+url.Values{"url": {target}, "agent": {agent}, "ip": {f.ip}, "host": {f.host}}.Encode(), nil)
		}, nil
	}
	if f.ip != "" || f.host != "" {
		return nil, errors.New("only the running server knows bans and sites: expected --live with --ip or --host")
	}
	site, err := f.load(cmd)
	if err == nil {
		warnOfMisreadLines(cmd, site)
	}
	return site.check, err
}

func checkURL(url string) error {
	if !strings.HasPrefix(url, "/") && !strings.Contains(url, "://") {
		return fmt.Errorf("bad URL %q: expected one that starts with /, http:// or https://", url)
	}
	return nil
}

func (s site) check(header, url string) (CheckResult, error) {
	client := s.catalogue.Identify(header)
	target, _, _ := strings.Cut(url, "#") // a client does not send it
	d := s.engine.Decide(time.Time{}, s.file.Rules, &policy.Request{Target: target, Client: client, Origins: &s.file.Origins, Paced: true}, policy.At(""))
	result := NewCheckResult(s.engine, s.file, client)
	result.Add(url, &d, false)
	return result, checkURL(url)
}
