package main

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
)

// rangeFlags are the flags that choose some of a bucket's keys.
type rangeFlags struct {
	prefix, start, end string
	// orderHint ends the message about bounds that are the wrong way round.
	orderHint string
}

func (f *rangeFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.prefix, "prefix", "p", "", "only keys that begin with these `bytes`")
	flags.StringVar(&f.start, "start", "", "only this `key` and those after it")
	flags.StringVar(&f.end, "end", "", "only keys before this `key`")
}

// keyRange returns the keys that satisfy --prefix, --start and --end together.
func (f *rangeFlags) keyRange(data *codec) (drey.Range, error) {
	prefix, err := data.decode("--prefix", []byte(f.prefix))
	if err != nil {
		return drey.Range{}, err
	}
	start, err := data.decode("--start", []byte(f.start))
	if err != nil {
		return drey.Range{}, err
	}
	end, err := data.decode("--end", []byte(f.end))
	if err != nil {
		return drey.Range{}, err
	}
	if len(end) > 0 && bytes.Compare(start, end) > 0 {
		return drey.Range{}, usagef("--start is after --end; it is the lower bound%s", f.orderHint)
	}
	keys := drey.Prefix(prefix)
	if bytes.Compare(start, keys.Start) > 0 {
		keys.Start = start
	}
	if len(end) > 0 && (len(keys.End) == 0 || bytes.Compare(end, keys.End) < 0) {
		keys.End = end
	}
	return keys, nil
}
