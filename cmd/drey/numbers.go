package main

import "github.com/dustin/go-humanize"

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func formatSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
