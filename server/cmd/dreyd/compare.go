package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey/server/client"
)

func (c *caller) compareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "compare",
		Short: "Check that all members hold the same data, and raise an alarm if not",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.call(cmd, func(ctx context.Context, cluster *client.Client) error {
				comparison, err := cluster.CompareMembers(ctx)
				if errors.Is(err, context.DeadlineExceeded) {
					return fmt.Errorf("%w; a large store needs a longer --timeout", err)
				}
				if err != nil {
					return err
				}
				return printComparison(cmd.OutOrStdout(), comparison)
			})
		},
	}
}

// printComparison returns an error unless every member gave the same hash.
func printComparison(w io.Writer, comparison client.Comparison) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "NAME\tDIVERGED\tHASH AT INDEX %d\n", comparison.Index)
	var diverged, missing []string
	for _, m := range comparison.Members {
		hash := fmt.Sprintf("%x", m.Hash)
		if m.Err != nil {
			hash, missing = "none: "+m.Err.Error(), append(missing, m.Name)
		}
		if m.Diverged {
			diverged = append(diverged, m.Name)
		}
		fmt.Fprintf(table, "%s\t%t\t%s\n", m.Name, m.Diverged, hash)
	}
	switch err := table.Flush(); {
	case err != nil:
		return err
	case len(diverged) > 0:
		return fmt.Errorf("the data of %s has diverged; empty the folder of a member that is wrong, and it will catch up", strings.Join(diverged, ", "))
	case len(missing) > 0:
		return fmt.Errorf("the data of %s was not compared", strings.Join(missing, ", "))
	}
	return nil
}
