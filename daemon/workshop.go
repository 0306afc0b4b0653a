package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"labeltide/daemon/config"
	"labeltide/hub"
	"labeltide/hub/llm"
	"labeltide/kernels"
	"labeltide/kernels/cuda"
	"labeltide/kernels/devicepool"
	"labeltide/learn"
	"labeltide/learn/bert"
	"labeltide/learn/method"
	"labeltide/learn/prompt"
)

// A Workshop opens the devices and the pretrained models that feeds name. Feeds that name the same one share it.
type Workshop struct {
	Hub     *hub.Client
	Device  string // of a feed that names none
	Devices devicepool.Pool
	Log     *slog.Logger

	encoders map[string]*encoder
	llms     map[llm.Options]llm.LLM
}

type encoder struct {
	files  *hub.Encoder
	loaded *bert.Encoder
	digest string
}

// A kit is what one feed's methods work with.
type kit struct {
	method.Env
	cores   int
	whyCPU  error // if it would have taken a GPU
	encoder encoder
	llm     llm.LLM
	prompt  prompt.Settings
}

// kit returns a feed's. Its training gives up when ctx ends.
func (w *Workshop) kit(ctx context.Context, feed *config.Feed) (*kit, error) {
	var limit int64
	if feed.GPUMemory != nil {
		limit = feed.GPUMemory.N
	}
	device, whyCPU, err := w.Devices.OpenFor(feed.Name, cmp.Or(feed.Device, w.Device), limit)
	if err != nil {
		return nil, err
	} else if whyCPU != nil && !errors.Is(whyCPU, cuda.ErrNoDriver) {
		w.Log.Warn("using the CPU", "feed", feed.Name, "cause", whyCPU)
	}
	if precision := feed.BERT.PrecisionOn(device, true); feed.Model == "bert" && !device.Supports(precision) {
		return nil, fmt.Errorf("bert.train_precision: %s has no %s", device.Name(), precision)
	}
	k := &kit{Env: method.Env{Device: device, Stop: ctx.Done()}, cores: w.Devices.CPU().Streams(), whyCPU: whyCPU}
	if feed.UsesEncoder() {
		e, err := w.encoder(ctx, feed, device)
		if err != nil {
			return nil, err
		}
		k.encoder, k.Encoder = *e, e.loaded
	}
	if feed.UsesLLM() {
		if k.llm, err = w.llm(ctx, feed); err != nil {
			return nil, fmt.Errorf("LLM %s: %w", llmName(feed), err)
		}
		k.LLM = k.llm
		k.prompt, err = feed.Prompt.Settings()
	}
	return k, err
}

// llmName has no password in it.
func llmName(feed *config.Feed) string {
	if address, err := url.Parse(feed.LLM); llm.IsURL(feed.LLM) && err == nil {
		return strings.TrimSpace(address.Host + " " + feed.Prompt.Model)
	}
	return filepath.Base(feed.LLM)
}

func (w *Workshop) llm(ctx context.Context, feed *config.Feed) (llm.LLM, error) {
	options := llm.Options{
		Name: feed.LLM, Timeout: feed.Prompt.Timeout.Duration, Model: feed.Prompt.Model,
		Device: cmp.Or(feed.Device, w.Device), Threads: w.Devices.CPU().Streams(), Context: feed.Prompt.Context,
	}
	if w.llms[options] != nil {
		return w.llms[options], nil
	}
	opened, err := llm.Open(ctx, options, w.Log)
	if err != nil {
		return nil, err
	}
	if w.llms == nil {
		w.llms = map[llm.Options]llm.LLM{}
	}
	w.llms[options] = opened
	return opened, nil
}

func (w *Workshop) encoder(ctx context.Context, feed *config.Feed, device kernels.Device) (*encoder, error) {
	precision, prefix := feed.BERT.PrecisionOn(device, false), ""
	if feed.BERT.Prefix != nil {
		prefix = fmt.Sprintf("%q", *feed.BERT.Prefix)
	}
	key := fmt.Sprintf("%q %p %s %s", feed.Encoder, device, precision, prefix)
	if w.encoders[key] != nil {
		return w.encoders[key], nil
	}
	files, err := w.Hub.Encoder(ctx, feed.Encoder)
	if err != nil {
		return nil, err
	}
	if feed.BERT.Prefix != nil {
		files.Prefix = *feed.BERT.Prefix
	}
	loaded, err := bert.NewEncoder(&files.Pretrained, device, precision)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("encoder %s: %w", feed.Encoder, err), files.Close())
	}
	if w.encoders == nil {
		w.encoders = map[string]*encoder{}
	}
	w.encoders[key] = &encoder{files, loaded, files.Digest + prefix}
	return w.encoders[key], nil
}

// keepOnly releases the models that none of these feeds has.
func (w *Workshop) keepOnly(feeds []*feed) {
	maps.DeleteFunc(w.llms, func(_ llm.Options, opened llm.LLM) bool {
		unused := !slices.ContainsFunc(feeds, func(f *feed) bool { return f.kit.llm == opened })
		if unused {
			opened.Close()
		}
		return unused
	})
	maps.DeleteFunc(w.encoders, func(_ string, e *encoder) bool {
		unused := !slices.ContainsFunc(feeds, func(f *feed) bool { return f.kit.encoder == *e })
		if unused {
			e.files.Close()
		}
		return unused
	})
}

// Close releases everything.
func (w *Workshop) Close() {
	w.keepOnly(nil)
	w.Devices.Close()
}

// because says why the feed is on the CPU, if it would have taken a GPU.
func (k *kit) because() string {
	if k.whyCPU == nil {
		return ""
	}
	return k.whyCPU.Error()
}

// settings returns all of a feed's but those about its labels. The config has been checked.
func (k *kit) settings(feed *config.Feed) (s method.Settings) {
	s.Method, s.Seed, s.SentiStream, s.TeacherShare = feed.Method, feed.Seed, feed.SentiStream, feed.TeacherShare
	s.Steps, _ = feed.Steps()
	if feed.TrainsModel() {
		s.Model = feed.Model
	}
	if k.Encoder != nil {
		s.Encoder, s.BERT.MaxTokens = k.encoder.digest, min(feed.BERT.MaxTokens, k.Encoder.MaxTokens)
	}
	if k.LLM != nil {
		s.LLM, s.LLMShare, s.Prompt = llmName(feed), feed.ShareOfLLM(), k.prompt
	}
	if s.Model == "bert" {
		s.BERT.Layers, _ = feed.BERT.TrainedLayers()
		s.FineTuning = method.FineTuning{Batch: feed.BERT.Batch, Rate: feed.BERT.Rate, Precision: feed.BERT.PrecisionOn(k.Device, true)}
	}
	return s
}

// newEngine returns one that has learned nothing.
func (k *kit) newEngine(settings method.Settings, firstID uint64) (*learn.Engine, error) {
	m, err := method.New(settings, k.Env)
	if err != nil {
		return nil, err
	}
	return learn.NewEngine(m, settings.Labels, k.cores, firstID), nil
}
