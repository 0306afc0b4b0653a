package daemon

import "testing"

func TestTheHeapsRoomFollowsWhatIsScanned(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		percent       int
	}{{0, 0, 30}, {30 * mb, 2 * mb, 30}, {100 * mb, 2 * mb, 20}, {2000 * mb, 2 * mb, 10}, {400 * mb, 100 * mb, 25}, {400 * mb, 400 * mb, 30}} {
		if got := collectorPercent(c.live, c.scanned); got != c.percent {
			t.Errorf("%+v: got %d%%", c, got)
		}
	}
}
