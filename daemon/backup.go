package daemon

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"labeltide/state"
)

// getBackup has each feed that learns here take a checkpoint, and sends a copy of the state file.
func (d *daemon) getBackup(w http.ResponseWriter, r *http.Request) {
	for _, f := range d.feeds() {
		if f.otherLearner() != "" || f.streams.Load() == nil {
			continue
		}
		if err := f.onLearner(r.Context(), func(ctx context.Context, l *learner) error {
			_ = l.round(ctx) // Without NATS there is still a model to save.
			return l.checkpoint(ctx)
		}); err != nil {
			fail(w, http.StatusServiceUnavailable, err)
			return
		}
	}
	if free, _, err := diskRoom(d.State); err == nil && free < 2*d.store.Used() {
		fail(w, http.StatusInsufficientStorage, errors.New("the disk has no room to compact a copy: stop the daemon, and copy "+state.FileName))
		return
	}
	file, err := d.store.Copy()
	if err != nil {
		fail(w, http.StatusInternalServerError, err)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, file)
}

// Backup writes a copy of the daemon's state file.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	c.http.Timeout = 0
	return c.call(ctx, http.MethodGet, "/v1/backup", nil, bodyReader(func(body io.Reader) error {
		_, err := io.Copy(to, body)
		return err
	}))
}
