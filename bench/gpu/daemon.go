package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"labeltide/daemon/client"
)

// One feed is answered by an encoder and the other by an LLM, at the same time and on the same device.
const daemonConfig = `state = "state"
listen = "127.0.0.1:0"
nats.listen = "127.0.0.1:0"
device = %q

[feeds.encoder]
method = "source-only"
model = "bert"
encoder = %q
labelled = "examples.csv"
epochs = 10

[feeds.llm]
method = "zero-shot"
llm = %q
labels = ["positive", "negative"]
prompt.task = "Is the review positive or negative?"
`

// reviews are the encoder's examples, and what both feeds are then asked.
var reviews = map[string]string{
	"I love this place and the food is wonderful": "positive",
	"Excellent service and a great evening":       "positive",
	"The best meal that I have had this year":     "positive",
	"Friendly staff and delicious cakes":          "positive",
	"I hate this place and the food is terrible":  "negative",
	"Awful service and a horrible evening":        "negative",
	"The worst meal that I have had this year":    "negative",
	"Rude staff and disgusting cakes":             "negative",
}

// checkDaemon runs the real binary in a temporary folder.
func checkDaemon() error {
	const patience = 15 * time.Minute // The driver may have to compile llama.cpp's kernels.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	folder := must(os.MkdirTemp("", "gpu-check"))
	defer os.RemoveAll(folder)
	if err := writeConfig(folder); err != nil {
		return err
	}

	var log strings.Builder
	daemon := exec.CommandContext(ctx, *binary, "serve", "--config", filepath.Join(folder, "labeltide.toml"))
	daemon.Stderr = &log
	if err := daemon.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- daemon.Wait()
		cancel()
	}()
	err := exercise(ctx, filepath.Join(folder, "state"))
	_ = daemon.Process.Signal(syscall.SIGTERM) // It may have ended already.
	if err := errors.Join(err, <-ended); err != nil {
		return fmt.Errorf("the daemon: %w\n%s", err, log.String())
	}
	return nil
}

func writeConfig(folder string) error {
	var examples strings.Builder
	examples.WriteString("text,label\n")
	for text, label := range reviews {
		fmt.Fprintf(&examples, "%s,%s\n", text, label)
	}
	config := fmt.Sprintf(daemonConfig, *deviceName, must(filepath.Abs(*encoderFolder)), must(filepath.Abs(*llmFile)))
	return errors.Join(
		os.WriteFile(filepath.Join(folder, "examples.csv"), []byte(examples.String()), 0o600),
		os.WriteFile(filepath.Join(folder, "labeltide.toml"), []byte(config), 0o600))
}

func exercise(ctx context.Context, state string) error {
	api, err := awaitAnswers(ctx, state)
	if err != nil {
		return err
	}
	defer api.Close()
	var encoderErr, llmErr error
	var both sync.WaitGroup
	both.Go(func() { encoderErr = askAll(ctx, api, "encoder") })
	both.Go(func() { llmErr = askAll(ctx, api, "llm") })
	both.Wait()
	return errors.Join(encoderErr, llmErr, checkPlaces(ctx, api))
}

// awaitAnswers waits until the encoder has been trained and the LLM loaded.
func awaitAnswers(ctx context.Context, state string) (*client.Client, error) {
	for {
		api, err := client.New(state, "")
		if err == nil {
			_, encoderErr := ask(ctx, api, "encoder", "Good")
			_, llmErr := ask(ctx, api, "llm", "Good")
			err = errors.Join(encoderErr, llmErr)
			if err == nil {
				return api, nil
			}
			api.Close()
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("it never answered: %w", err)
		case <-time.After(time.Second):
		}
	}
}

func ask(ctx context.Context, api *client.Client, feed, text string) (label string, err error) {
	var result struct{ Label, Reason string }
	err = api.Post(ctx, feed, "classify", map[string]string{"text": text}, &result)
	if err == nil && result.Label == "" {
		err = fmt.Errorf("the %s gives no label: %s", feed, result.Reason)
	}
	return result.Label, err
}

func askAll(ctx context.Context, api *client.Client, feed string) error {
	const rounds = 5
	const mostWrong = 1 // of the reviews, in each round
	for range rounds {
		var wrong []string
		for text, want := range reviews {
			label, err := ask(ctx, api, feed, text)
			if err != nil {
				return err
			}
			if label != want {
				wrong = append(wrong, text)
			}
		}
		if len(wrong) > mostWrong {
			return fmt.Errorf("the %s is wrong about %q", feed, wrong)
		}
	}
	return nil
}

// checkPlaces fails if a model that should be on a GPU is not.
func checkPlaces(ctx context.Context, api *client.Client) error {
	encoderFeed, encoderErr := api.Feed(ctx, "encoder")
	llmFeed, llmErr := api.Feed(ctx, "llm")
	if err := errors.Join(encoderErr, llmErr); err != nil {
		return err
	}
	if llmFeed.LLM == nil {
		return errors.New("its status names no LLM")
	}
	places := fmt.Sprintf("an encoder on %s and an LLM on %s", encoderFeed.Device, llmFeed.LLM.Device)
	usesCPU := strings.HasPrefix(encoderFeed.Device, "cpu") || strings.HasPrefix(llmFeed.LLM.Device, "cpu")
	if usesCPU && *deviceName != "cpu" {
		return fmt.Errorf("it runs %s", places)
	}
	fmt.Printf("A daemon answers rightly with %s.\n", places)
	return nil
}
