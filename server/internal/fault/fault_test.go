package fault

import (
	"fmt"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestShortageIsWorthTryingAgain(t *testing.T) {
	for cause, want := range map[error]codes.Code{syscall.EMFILE: codes.Unavailable, syscall.EIO: codes.Internal} {
		if err := Status(fmt.Errorf("open: %w", cause)); status.Code(err) != want || IsNotApplied(err) {
			t.Errorf("%v gave %v, want %v with an unknown outcome", cause, err, want)
		}
	}
}
