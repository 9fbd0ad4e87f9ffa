package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dreydb/drey/server/client"
	"github.com/dreydb/drey/server/internal/security"
)

// caller is how a command reaches a cluster.
type caller struct {
	servers       []string
	timeout       time.Duration
	files         security.Files
	tls, insecure bool
}

func (c *caller) declare(set *pflag.FlagSet) {
	set.StringSliceVar(&c.servers, "server", []string{defaultAddress}, "the --listen `addresses` of any members")
	set.DurationVar(&c.timeout, "timeout", 15*time.Second, "how long to try for")
	set.BoolVar(&c.tls, "tls", false, "use TLS, as any --tls flag does, with the system's authorities")
	declareSecurity(set, &c.files, &c.insecure)
}

func (c *caller) call(cmd *cobra.Command, do func(context.Context, *client.Client) error) error {
	policy, err := c.files.Load()
	if err != nil {
		return err
	}
	if c.tls {
		policy.Client = cmp.Or(policy.Client, new(tls.Config))
	}
	cluster, err := client.Dial(c.servers, &client.Options{TLS: policy.Client, Token: policy.Token, Insecure: c.insecure})
	if err != nil {
		return err
	}
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), c.timeout)
	defer cancel()
	return failed(do(ctx, cluster))
}

func memberCommand() *cobra.Command {
	var c caller
	member := &cobra.Command{
		Use:   "member",
		Short: "List, add, remove and compare the members of a running cluster",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c.declare(member.PersistentFlags())
	member.AddCommand(c.listCommand(), c.addCommand(), c.removeCommand(), c.compareCommand())
	return member
}

func (c *caller) listCommand() *cobra.Command {
	var stale bool
	list := &cobra.Command{
		Use:   "list",
		Short: "List the members",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.call(cmd, func(ctx context.Context, cluster *client.Client) error {
				if stale {
					cluster = cluster.Stale()
				}
				members, err := cluster.Members(ctx)
				if err != nil {
					return err
				}
				return printMembers(cmd.OutOrStdout(), members)
			})
		},
	}
	list.Flags().BoolVar(&stale, "stale", false, "ask the first server that answers, even if there is no leader")
	return list
}

func printMembers(w io.Writer, members []client.Member) error {
	if len(members) == 0 {
		_, err := fmt.Fprintln(w, "The server runs alone.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tPEER ADDRESS\tCLIENT ADDRESS\tREACHABLE\tAPPLIED")
	for _, m := range members {
		role := "joining"
		if m.Leader {
			role = "leader"
		} else if m.Voter {
			role = "follower"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%t\t%d\n", m.Name, role, m.PeerAddress, cmp.Or(m.ClientAddress, "-"), m.Reachable, m.AppliedIndex)
	}
	for _, m := range members {
		if m.Diverged {
			fmt.Fprintf(table, "ALARM: the data of %s has diverged; see 'dreyd member compare'\n", m.Name)
		}
	}
	return table.Flush()
}

func (c *caller) addCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "add NAME=HOST:PORT",
		Short: "Add a member, which gets a vote once it runs and has caught up",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, address, ok := strings.Cut(args[0], "=")
			if !ok {
				return fmt.Errorf("%q is not a member; write it as NAME=HOST:PORT, as in --peers", args[0])
			}
			return c.call(cmd, func(ctx context.Context, cluster *client.Client) error { return cluster.AddMember(ctx, name, address) })
		},
	}
}

func (c *caller) removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a member",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.call(cmd, func(ctx context.Context, cluster *client.Client) error { return cluster.RemoveMember(ctx, args[0]) })
		},
	}
}
