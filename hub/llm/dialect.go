package llm

import (
	"context"
	"encoding/json"
	"errors"

	"labeltide/learn/prompt"
)

// A dialect is the options that a server is asked with. Servers and their models differ in which they take, and say so
// only by refusing a request.
type dialect struct {
	effort      string // reasoning_effort, or empty to leave it out
	constrained bool   // the reply has to be one of the answers, as a JSON string
	logprobs    bool
	mayThink    bool // the model cannot be kept from it, so it gets the tokens for it
}

// dialects lists them from the best to the plainest.
func dialects(mayThink bool) (all []dialect) {
	efforts := []string{"none", ""}
	logprobs := []bool{true, false}
	if mayThink {
		efforts = []string{"low", ""}
		logprobs = []bool{false} // Once it has thought, it is sure of whatever it says.
	}
	for _, effort := range efforts {
		for _, constrained := range []bool{true, false} {
			for _, wanted := range logprobs {
				all = append(all, dialect{effort: effort, constrained: constrained, logprobs: wanted, mayThink: mayThink})
			}
		}
	}
	return all
}

// request returns the body of a chat completion.
func (d *dialect) request(model, text string, answers []string) ([]byte, error) {
	const (
		tokensAroundAnswer = 16
		tokensOfThought    = 2048
		mostLogprobs       = 20 // Ollama and vLLM allow no more.
	)
	longest := 0
	for _, answer := range answers {
		longest = max(longest, len(answer))
	}
	tokens := tokensAroundAnswer + longest
	if d.mayThink {
		tokens += tokensOfThought
	}
	body := map[string]any{
		"model":       model,
		"messages":    []map[string]string{{"role": "user", "content": text}},
		"temperature": 0,
		"max_tokens":  tokens,
		// This is the switch of llama-server and vLLM. Ollama ignores it, and goes by reasoning_effort.
		"chat_template_kwargs": map[string]bool{"enable_thinking": false},
	}
	if d.effort != "" {
		body["reasoning_effort"] = d.effort
	}
	if d.logprobs {
		body["logprobs"] = true
		body["top_logprobs"] = mostLogprobs
	}
	if d.constrained {
		schema := map[string]any{"type": "string", "enum": answers}
		body["response_format"] = map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "label", "schema": schema}}
	}
	return json.Marshal(body)
}

// negotiate finds the best dialect that the server takes, with a prompt that holds no text of the feed.
func (s *server) negotiate(ctx context.Context, q prompt.Question) (*dialect, error) {
	chosen, reply, err := s.firstAccepted(ctx, q, dialects(false))
	if err != nil {
		return nil, err
	}
	if reply.isAllThought() {
		chosen, reply, err = s.firstAccepted(ctx, q, dialects(true))
		if err != nil {
			return nil, err
		}
	}
	chosen.logprobs = len(reply.Logprobs.Content) > 0 // Some servers take the option, and ignore it.
	return chosen, nil
}

func (s *server) firstAccepted(ctx context.Context, q prompt.Question, tried []dialect) (chosen *dialect, reply *completion, err error) {
	for i := range tried {
		chosen = &tried[i]
		reply, err = s.complete(ctx, chosen, plainPrompt(q), q.Answers)
		if !errors.Is(err, errRefused) {
			break
		}
	}
	return chosen, reply, err
}

// plainPrompt asks a question about a harmless text. If that fails too, no text is to blame.
func plainPrompt(q prompt.Question) string { return q.Shared + "text" }
