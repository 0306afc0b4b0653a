// This program publishes a text to labeltide, reads its result, and teaches its true label.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	connection, err := nats.Connect(os.Getenv("NATS_URL"))
	if err != nil {
		return err
	}
	defer connection.Close()
	js, err := jetstream.New(connection)
	if err != nil {
		return err
	}

	// A durable consumer resumes where it stopped. Delete it when you no longer read it.
	results, err := js.CreateOrUpdateConsumer(ctx, "LABELTIDE_OUT_default", jetstream.ConsumerConfig{Durable: "go-client"})
	if err != nil {
		return err
	}

	// This returns once the text is stored.
	if _, err := js.Publish(ctx, "labeltide.in.default", []byte(`{"id": "go-1", "text": "Late again, awful"}`)); err != nil {
		return err
	}
	label, err := awaitLabel(results, "go-1")
	if err != nil {
		return err
	}
	fmt.Println("go-1", label)

	_, err = js.Publish(ctx, "labeltide.labels.default", []byte(`{"id": "go-1", "label": "negative"}`))
	return err
}

// awaitLabel reads results until one has the id. A message has a line for each record.
func awaitLabel(results jetstream.Consumer, id string) (string, error) {
	labels := map[string]string{} // A label is empty if the text got none.
	for {
		message, err := results.Next()
		if err != nil {
			return "", err
		}
		for line := range bytes.Lines(message.Data()) {
			var result struct{ ID, Label string }
			if err := json.Unmarshal(line, &result); err != nil {
				return "", err
			}
			labels[result.ID] = result.Label
		}
		if err := message.Ack(); err != nil {
			return "", err
		}
		if label, found := labels[id]; found {
			return label, nil
		}
	}
}
