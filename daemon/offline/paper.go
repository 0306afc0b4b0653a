package offline

import (
	"context"
	"errors"
	"math/rand/v2"

	"labeltide/daemon/config"
	"labeltide/daemon/results"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// The paperProtocol is that of Chuang et al. (2023). A domain's test rows are scored by the model that has learned from the
// domains before it.
type paperProtocol struct {
	engine  *learn.Engine
	scorer  *scorer
	routers [learn.MaxTeachers]learn.Router // for the test rows, which the engine does not see
}

func (r *FileRun) evaluateAsPaper(ctx context.Context, files []File, options EvalOptions, random *rand.Rand) (*Evaluation, error) {
	if options.Ask != "" {
		return nil, errors.New("--ask does not go with the paper's protocol")
	}
	source, targets, err := readDomains(ctx, files, options, random)
	if err != nil {
		return nil, err
	}
	feed := *r.Feed
	feed.Step = config.StepByCaller // Each domain is one step.
	var paper paperProtocol
	if err := paper.start(ctx, r.withFeed(&feed), source, targets); err != nil {
		return nil, err
	}
	for i, target := range targets {
		if err := paper.test(ctx, target.test); err != nil {
			return nil, err
		}
		isLast := i == len(targets)-1
		if isLast || !feed.Traits().Adapts {
			continue
		}
		if err := paper.adapt(ctx, target.given); err != nil {
			return nil, err
		}
	}
	return paper.scorer.finish()
}

// start trains on the source domain. The offline baselines also see the targets at once: with their labels, or without.
func (p *paperProtocol) start(ctx context.Context, run *FileRun, source domain, targets []domain) error {
	var later []record.Record
	for _, target := range targets {
		later = append(later, target.given...)
	}
	teaching := withLabels(source.given)
	if run.Feed.Traits().ReadsTrueLabels {
		teaching = append(teaching, withLabels(later)...)
	}
	begun, err := run.start(ctx, teaching)
	if err != nil {
		return err
	}
	plan := begun.plan
	engine := begun.engine
	p.engine = engine
	p.scorer = newScorer(run.Feed, plan, engine.Snapshot(), byDomain)
	if run.Feed.Traits().WholeFile {
		engine.Learn(results.BatchOf(later))
		engine.EndStep()
	}
	return nil
}

// test scores rows, and learns nothing from them.
func (p *paperProtocol) test(ctx context.Context, rows []record.Record) error {
	snapshot := p.engine.Snapshot()
	batch := results.BatchOf(rows)
	snapshot.Fill(batch)
	if err := snapshot.ConsultUpToShares(ctx, batch, &p.routers); err != nil {
		return err
	}
	noFiles := make([]string, len(rows)) // Each row names its domain.
	return p.scorer.add(ctx, noFiles, rows, batch)
}

// adapt learns from rows without their labels, as one step.
func (p *paperProtocol) adapt(ctx context.Context, rows []record.Record) error {
	if err := p.engine.Label(ctx, results.BatchOf(rows), nil); err != nil {
		return err
	}
	p.engine.EndStep()
	return nil
}
