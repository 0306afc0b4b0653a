package config

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"labeltide/hub/llm"
	"labeltide/learn/method"
	"labeltide/learn/prompt"
)

// Prompt says how a feed's LLM is asked.
type Prompt struct {
	Task     string   `toml:"task"`      // a question about each text
	Template string   `toml:"template"`  // a file, in the language of Go's text/template
	Examples int      `toml:"examples"`  // of each label
	MaxBytes int      `toml:"max_bytes"` // that are read of a text
	Context  int      `toml:"context"`   // tokens, with llama.cpp
	Model    string   `toml:"model"`     // on a server; by default, the first that it lists
	Timeout  Duration `toml:"timeout"`   // for a few texts, after which they are asked again
}

// Settings reads the template.
func (p *Prompt) Settings() (s prompt.Settings, err error) {
	s = prompt.Settings{Task: p.Task, Examples: p.Examples, MaxBytes: p.MaxBytes}
	if p.Template != "" {
		data, err := os.ReadFile(p.Template)
		if err != nil {
			return s, err
		}
		s.Template = string(data)
	}
	_, err = prompt.Parse(s.Template)
	return s, err
}

// Traits are those of the feed's method.
func (f *Feed) Traits() method.Traits {
	return method.Describe(f.Method, f.LLM != "").Shaped(f.MultiLabel, f.AllowNone)
}

// LLMName has no password in it.
func (f *Feed) LLMName() string {
	if address, err := url.Parse(f.LLM); llm.IsURL(f.LLM) && err == nil {
		return strings.TrimSpace(address.Host + " " + f.Prompt.Model)
	}
	return filepath.Base(f.LLM)
}

// ShareOfLLM is the most of the texts that the LLM sees as a teacher.
func (f *Feed) ShareOfLLM() float64 {
	if f.LLMShare != nil {
		return *f.LLMShare
	}
	return f.TeacherShare
}

// UsesLLM reports whether the feed's method has any use for the LLM.
func (f *Feed) UsesLLM() bool {
	return f.LLM != "" && (f.Traits().Prompts || f.Traits().TakesTeachers && f.ShareOfLLM() > 0)
}

func (f *Feed) checkLLM(check *checker) {
	check.that(f.LLM != "" || !f.Traits().Prompts, "llm", "is needed for the method %s: name a GGUF file, or a server's URL", f.Method)
	check.that(f.LLM == "" || f.Traits().TakesTeachers || f.Traits().Prompts, "llm", "is used only by the methods auto, oie, source-only and zero-shot")
	if !llm.IsURL(f.LLM) {
		check.file("llm", f.LLM)
	}
	check.that(f.LLMShare == nil || *f.LLMShare >= 0 && *f.LLMShare <= 1, "llm_share", "must be from 0 to 1")
	p := &f.Prompt
	_, err := p.Settings()
	check.works("prompt.template", err)
	check.that(p.Examples >= 1 && p.Examples <= 15, "prompt.examples", "must be from 1 to 15")
	check.that(p.MaxBytes >= 100 && p.MaxBytes <= 100_000, "prompt.max_bytes", "must be from 100 to 100000")
	check.that(p.Context >= 256 && p.Context <= 1<<17, "prompt.context", "must be from 256 to 131072")
	check.that(p.Timeout.Duration >= 100*time.Millisecond, "prompt.timeout", `must be a duration such as "2m"`)
}
