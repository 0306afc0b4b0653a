package checkpoint

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/internal/codec"
	"labeltide/state"
)

func TestEveryStoredFieldHasItsName(t *testing.T) {
	for _, stored := range []any{Header{}, Window{}, wire.Point{}, state.Manifest{}, state.Label{}} {
		if err := codec.CheckTags(stored); err != nil {
			t.Error(err)
		}
	}
}

func TestAHeaderThatLacksAFieldIsRefused(t *testing.T) {
	manifest, err := state.NewManifest(state.Routine, Header{}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	manifest.Header = bytes.Replace(manifest.Header, []byte("Records"), []byte("Recordz"), 1)
	if err := manifest.Decode(new(Header)); err == nil || !strings.Contains(err.Error(), "Progress.Records") {
		t.Error(err)
	}
}
