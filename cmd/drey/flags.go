package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func addBucketFlag(cmd *cobra.Command, path *bucketPath) {
	cmd.Flags().VarP(path, "bucket", "b", "work in this bucket; outer/inner nests, and so does repeating the flag")
}

// count is a flag for a decimal number of things, such as 5000, 5,000 or 5k.
type count int64

func (*count) Type() string     { return "number" }
func (c *count) String() string { return strconv.FormatInt(int64(*c), 10) }

var (
	countPattern = regexp.MustCompile(`^(\d+|\d{1,3}(?:[,_]\d{3})+)([kKM]?)$`)
	countZeros   = strings.NewReplacer(",", "", "_", "", "k", "000", "K", "000", "M", "000000")
)

func (c *count) Set(text string) error {
	n, err := strconv.ParseInt(countZeros.Replace(text), 10, 64)
	if err != nil || !countPattern.MatchString(text) {
		return errors.New("want a whole number that is not negative, such as 5000, 5k or 20M")
	}
	*c = count(n)
	return nil
}

// lifetime is a flag for a positive duration, which may start with whole days.
type lifetime time.Duration

func (*lifetime) Type() string { return "duration" }

func (l *lifetime) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (l *lifetime) Set(text string) error {
	if days, rest, found := strings.Cut(text, "d"); found {
		if n, err := strconv.ParseUint(days, 10, 32); err == nil {
			text = strconv.FormatUint(n*24, 10) + "h" + rest
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return errors.New("want a time above zero and under 292 years, such as 90s, 1h30m or 7d")
	}
	*l = lifetime(duration)
	return nil
}
