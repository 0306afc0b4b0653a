package feed

import (
	"context"
	"time"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/pace"
	"labeltide/ingest/jetstream"
)

// watchUnread reports the results and dead letters that leave their stream before a durable consumer has read them.
func (f *Feed) watchUnread(ctx context.Context) {
	const quietTime = time.Minute // between two events about one consumer
	type reader struct{ stream, consumer string }
	var (
		losses     [2]jetstream.Losses
		unreported = map[reader]uint64{}
		reported   = map[reader]time.Time{}
	)
	every := min(10*time.Second, f.parts.Config.OutputAge()/4)
	for more := true; more; more = pace.Sleep(ctx, every) {
		set := f.parts.Streams.Get()
		for i, stream := range []*jetstream.Stream{set.Results, set.Dead} {
			lost, _ := losses[i].Look(ctx, stream) // The serving loop reports that NATS is away.
			for consumer, n := range lost {
				unreported[reader{stream.Name, consumer}] += n
			}
		}
		if f.OtherLearner() != "" { // Every daemon sees the same losses, and one tells of them.
			clear(unreported)
		}
		for r, n := range unreported {
			if time.Since(reported[r]) >= quietTime {
				f.parts.Telemetry.UnreadGap(ctx, r.stream, r.consumer, n)
				reported[r] = time.Now()
				delete(unreported, r)
			}
		}
	}
}

// keepForgetting finishes the jobs that were cut short.
func (f *Feed) keepForgetting(ctx context.Context) {
	const afterFailure = 15 * time.Second // since each try reads whole streams
	for pause := time.Duration(0); pace.Sleep(ctx, pause); {
		pause = time.Second
		jobs, err := erasure.Jobs(f.parts.Store)
		if len(jobs) > 0 && f.OtherLearner() == "" {
			f.folder.Forgetting().Lock()
			err = fault.Catch(func() error { return f.finishForgetting(ctx) })
			f.folder.Forgetting().Unlock()
		}
		if ctx.Err() == nil {
			f.parts.Telemetry.Health.Report("forgetting", err)
		}
		if err != nil {
			pause = afterFailure
		}
	}
}

// leaveRetiredInput attaches again for as long as the feed reads a retired stream. That moves it on once it has answered all there.
func (f *Feed) leaveRetiredInput(ctx context.Context) {
	for f.parts.Streams.Get().Input.IsRetired() && pace.Sleep(ctx, pace.RetryEvery) {
		_ = f.parts.Streams.Reattach(ctx) // The serving loop reports what is wrong.
	}
}

// RefuseInput makes the feed's own input and label streams refuse messages, or with nil take them again.
func (f *Feed) RefuseInput(ctx context.Context, shortage error) error {
	set, err := f.parts.Streams.Attached()
	if err == nil {
		err = set.Input.Refuse(ctx, shortage != nil)
	}
	if err == nil {
		err = set.Labels.Refuse(ctx, shortage != nil)
	}
	return err
}

// ReportShortage records why the feed takes no input, or with nil that it does again.
func (f *Feed) ReportShortage(shortage error) {
	f.parts.Telemetry.Health.Report("taking input", shortage)
}
