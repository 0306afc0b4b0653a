// Package models is the pool of devices, encoders and LLMs that feeds share.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"labeltide/daemon/config"
	"labeltide/hub"
	"labeltide/hub/llm"
	"labeltide/kernels"
	"labeltide/kernels/cuda"
	"labeltide/kernels/devicepool"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/language"
	"labeltide/learn/static"
)

// A Pool opens the devices and the pretrained models that feeds name. Feeds that name the same one share it.
// One goroutine uses it at a time.
type Pool struct {
	Hub     *hub.Client
	Device  string // of a feed that names none
	Devices devicepool.Pool
	Log     *slog.Logger

	encoders map[encoderKey]*encoder
	llms     map[llm.Options]llm.LLM
}

type encoderKey struct {
	name      string
	device    kernels.Device
	precision kernels.Precision
	prefix    string // quoted, or empty for the model's own
}

type encoder struct {
	files      *hub.Encoder
	loaded     *bert.Encoder    // nil for a static model
	classifier *bert.Classifier // nil until a feed needs it
	digest     string
	languages  func() language.Set
	vectors    *static.Vectors // nil until a feed needs them
}

// Kit returns what a feed works with. Its training gives up when ctx ends.
func (p *Pool) Kit(ctx context.Context, feed *config.Feed) (*Kit, error) {
	kit := &Kit{feed: feed}
	kit.Cores = p.Devices.CPU().Streams()
	kit.Stop = ctx.Done()
	if err := p.openDevice(kit, feed); err != nil {
		return nil, err
	}
	var err error
	if feed.UsesEncoder() {
		kit.encoder, err = p.openEncoder(ctx, feed, kit.Device)
		if err != nil {
			return nil, err
		}
		if err := p.useEncoder(ctx, kit, feed); err != nil {
			return nil, fmt.Errorf("encoder %s: %w", feed.Encoder, err)
		}
	}
	if feed.UsesLLM() {
		kit.llm, err = p.openLLM(ctx, feed)
		if err != nil {
			return nil, fmt.Errorf("LLM %s: %w", feed.LLMName(), err)
		}
		kit.LLM = kit.llm
		kit.prompt, err = feed.Prompt.Settings()
	}
	return kit, err
}

func (p *Pool) openDevice(kit *Kit, feed *config.Feed) error {
	var memoryLimit int64
	if feed.GPUMemory != nil {
		memoryLimit = feed.GPUMemory.N
	}
	device, whyCPU, err := p.Devices.OpenFor(feed.Name, cmp.Or(feed.Device, p.Device), memoryLimit)
	if err != nil {
		return err
	}
	if whyCPU != nil && !errors.Is(whyCPU, cuda.ErrNoDriver) {
		p.Log.Warn("using the CPU", "feed", feed.Name, "cause", whyCPU)
	}
	precision := feed.BERT.PrecisionOn(device, true)
	if feed.Model == "bert" && !device.Supports(precision) {
		return fmt.Errorf("bert.train_precision: %s has no %s", device.Name(), precision)
	}
	kit.Device = device
	kit.whyCPU = whyCPU
	return nil
}

func (p *Pool) openLLM(ctx context.Context, feed *config.Feed) (llm.LLM, error) {
	options := llm.Options{
		Name:    feed.LLM,
		Timeout: feed.Prompt.Timeout.Duration,
		Model:   feed.Prompt.Model,
		Device:  cmp.Or(feed.Device, p.Device),
		Threads: p.Devices.CPU().Streams(),
		Context: feed.Prompt.Context,
	}
	if p.llms[options] != nil {
		return p.llms[options], nil
	}
	opened, err := llm.Open(ctx, options, p.Log)
	if err != nil {
		return nil, err
	}
	if p.llms == nil {
		p.llms = map[llm.Options]llm.LLM{}
	}
	p.llms[options] = opened
	return opened, nil
}

func (p *Pool) openEncoder(ctx context.Context, feed *config.Feed, device kernels.Device) (*encoder, error) {
	key := encoderKey{name: feed.Encoder, device: device, precision: feed.BERT.PrecisionOn(device, false)}
	if feed.BERT.Prefix != nil {
		key.prefix = fmt.Sprintf("%q", *feed.BERT.Prefix)
	}
	if p.encoders[key] != nil {
		return p.encoders[key], nil
	}
	files, err := p.Hub.Encoder(ctx, feed.Encoder)
	if err != nil {
		return nil, err
	}
	if feed.BERT.Prefix != nil {
		files.Prefix = *feed.BERT.Prefix
	}
	var loaded *bert.Encoder
	if !files.IsStatic {
		loaded, err = bert.NewEncoder(&files.Pretrained, device, key.precision)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("encoder %s: %w", feed.Encoder, err), files.Close())
	}
	if p.encoders == nil {
		p.encoders = map[encoderKey]*encoder{}
	}
	languages := sync.OnceValue(func() language.Set { return language.KnownTo(files.Tokenizer) })
	p.encoders[key] = &encoder{files: files, loaded: loaded, digest: files.Digest + key.prefix, languages: languages}
	return p.encoders[key], nil
}

// useEncoder gives a kit what its method needs of its encoder.
func (p *Pool) useEncoder(ctx context.Context, kit *Kit, feed *config.Feed) (err error) {
	e := kit.encoder
	kit.Encoder = e.loaded
	if !feed.Traits().TakesTeachers {
		if e.files.IsStatic {
			return errors.New("it is a static model, which only the method auto can use")
		}
		return nil
	}
	if err := kit.takeHead(feed); err != nil {
		return err
	}
	switch {
	case e.vectors != nil:
	case e.files.IsStatic:
		e.vectors, err = e.files.StaticVectors()
	default:
		e.vectors, err = p.Hub.Vectors(ctx, e.loaded, e.files.Digest, p.Log)
	}
	kit.Vectors = e.vectors
	return err
}

// KeepOnly releases the models that none of these kits has.
func (p *Pool) KeepOnly(kits []*Kit) {
	for options, opened := range p.llms {
		if !slices.ContainsFunc(kits, func(k *Kit) bool { return k.llm == opened }) {
			opened.Close()
			delete(p.llms, options)
		}
	}
	for key, opened := range p.encoders {
		if !slices.ContainsFunc(kits, func(k *Kit) bool { return k.encoder == opened }) {
			opened.files.Close()
			delete(p.encoders, key)
		}
	}
}

// Close releases everything.
func (p *Pool) Close() {
	p.KeepOnly(nil)
	p.Devices.Close()
}
