package recordtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestChangesToAFlagAreFound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	if err := os.WriteFile(path, []byte("tool\ntool --hex bool\ntool --hex or -x\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		declare func(*cobra.Command)
		want    string
	}{
		{func(c *cobra.Command) { c.Flags().BoolP("hex", "x", false, "") }, ""},
		{func(c *cobra.Command) { c.Flags().Bool("hex", false, "") }, "would break programs:\ntool --hex or -x"},
		{func(c *cobra.Command) { c.Flags().IntP("hex", "x", 0, "") }, "would break programs:\ntool --hex bool"},
		{func(c *cobra.Command) {
			c.Flags().BoolP("hex", "x", false, "")
			c.AddCommand(&cobra.Command{Use: "new"})
		}, "-update:\ntool new"},
	} {
		cmd, got := &cobra.Command{Use: "tool"}, &complaints{TB: t}
		c.declare(cmd)
		if Hold(got, path, Commands(cmd)); !strings.HasSuffix(got.text, c.want) || c.want == "" && got.text != "" {
			t.Errorf("got %q, want it to end in %q", got.text, c.want)
		}
	}
}
