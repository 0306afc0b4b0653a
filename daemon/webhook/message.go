package webhook

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
)

// A message is an event as it is posted.
type message struct {
	id   string // the same at each try
	body []byte
}

// A head is what every event has.
type head struct {
	Kind    string `json:"event"`
	Message string `json:"message"`
}

func headOf(e event) (h head, err error) {
	err = json.Unmarshal(e.Entry, &h)
	return h, err
}

// newMessage adds an id to an event's members, and what a chat's incoming webhook shows.
func newMessage(feed string, e event) (message, error) {
	head, err := headOf(e)
	if err != nil {
		return message{}, err
	}
	var own map[string]json.RawMessage
	if err := json.Unmarshal(e.Entry, &own); err != nil {
		return message{}, err
	}
	members := map[string]any{}
	for name, value := range own {
		members[name] = value
	}
	id := fmt.Sprintf("%s-%d", feed, e.Time.UnixNano())
	maps.Copy(members, map[string]any{
		"id":           id,
		"text":         plain(fmt.Sprintf("labeltide, feed %s, %s: %s", feed, head.Kind, head.Message)),
		"mrkdwn":       false,
		"unfurl_links": false,
	})
	body, err := json.Marshal(members)
	return message{id: id, body: body}, err
}

const zeroWidthSpace = "\u200b"

var (
	// Slack's own mentions and links stand in angle brackets.
	markupEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// Chats also act on @name, #channel, ~channel, [text](address), scheme://, name.domain and 10.0.0.1. A decimal number stays.
	activeMarks = regexp.MustCompile(`[@#~\]]|:/|\.\pL|\d\.\d+\.`)
)

// plain keeps an event's words, which come from the feed's texts and labels, from mentioning anyone or becoming a link.
func plain(text string) string {
	broken := activeMarks.ReplaceAllStringFunc(text, func(mark string) string { return mark[:1] + zeroWidthSpace + mark[1:] })
	return markupEscaper.Replace(broken)
}
