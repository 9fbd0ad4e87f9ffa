package main

import (
	"bytes"
	"context"

	"github.com/spf13/cobra"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
)

type rekeyCommand struct {
	*app
	newKey cli.KeySource
}

func newRekeyCommand(a *app) *cobra.Command {
	c := &rekeyCommand{app: a}
	c.newKey = cli.KeySource{Flag: "new-key-file", Variable: "DREY_NEW_KEY"}
	cmd := &cobra.Command{
		Use:   "rekey STORE",
		Short: "Change the key of an encrypted store",
		Long: `Change the key of an encrypted store, without rewriting its data.
No other program may have the store open. Copies made earlier keep the old key.`,
		Example: "  openssl rand -hex 32 > new.key\n  drey rekey app.drey --key-file old.key --new-key-file new.key",
		Args:    argumentsInUse,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().Var(&c.newKey, c.newKey.Flag, "file with the new key; or set DREY_NEW_KEY_FILE, or DREY_NEW_KEY to the key in hex")
	return cmd
}

func (c *rekeyCommand) run(ctx context.Context, dir string) error {
	s, err := c.store(ctx, dir)
	if err != nil {
		return err
	}
	oldKey := s.options.EncryptionKey
	newKey, err := c.loadKey(ctx, c.newKey)
	switch {
	case err != nil:
		return err
	case oldKey == nil:
		return usagef("rekey needs the present key, from %s; it cannot encrypt a store that has none", c.key.Choices())
	case newKey == nil:
		return usagef("rekey needs the new key, from %s", c.newKey.Choices())
	case bytes.Equal(oldKey, newKey):
		return usagef("the new key is the same as the present one")
	}
	if err := s.mustExist(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := drey.Rekey(dir, oldKey, newKey); err != nil {
		return err
	}
	return c.printOK(dir + " now opens with the new key only")
}
