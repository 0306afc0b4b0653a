package daemon

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"labeltide/daemon/access"
	"labeltide/daemon/api"
	"labeltide/daemon/api/wire"
	"labeltide/learn/learntest"
)

const feedAPI = "/v1/feeds/default/"

func withEmbedded(t *testing.T, toml string) *harness {
	t.Helper()
	t.Parallel()
	h := newHarness(t, "")
	h.start(toml)
	return h
}

func (h *harness) get(path string) string {
	h.Helper()
	status, body := h.http("GET", path, h.api.Token, "")
	h.equal(status, http.StatusOK)
	return body
}

func (h *harness) submit(path, body string) string {
	h.Helper()
	status, reply := h.http("POST", path, h.api.Token, body)
	if status >= http.StatusMultipleChoices {
		h.Fatal(status, reply)
	}
	return reply
}

// closed makes a schema refuse members that it does not list.
func closed(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	s := ref.Value
	if len(s.Properties) > 0 && s.AdditionalProperties.Has == nil {
		s.AdditionalProperties.Has = new(false)
	}
	for _, inner := range s.Properties {
		closed(inner)
	}
	closed(s.Items)
}

// withEveryKindOfState starts a daemon on which every route has something to do or to show.
func withEveryKindOfState(t *testing.T) *harness {
	h := withEmbedded(t, "[feeds.old]\n[feeds.gone]")
	bert := strings.Replace(h.withEncoder(learntest.NewStream(2, 1)), "default", "bert", 1) + "method = 'bst'\nmodel = 'bert'\nbert.layers = 0\n"
	tagged, stream := h.withTags("tags")
	h.restart(bert + tagged + "new_subjects = true\nmin_precision = 0.9\n[feeds.default]\nask_share = 0.5\ninput.keep = ['user']\n[feeds.new]\n[feeds.tried]\nshadow.seed = 2")
	h.bringSubject("tags", stream, "volcano", "")
	h.bringSubject("tags", stream, "glacier", "")
	h.submit(feedAPI+"texts", `[{"text":"great"},{"text":"a bad day"},{"text":"so so"},{"text":"fine"}]`)
	h.submit(feedAPI+"labels?wait=true", `{"text":"lovely","label":"positive"}`)
	h.submit(feedAPI+"rollback", `{"start":true}`)
	return h
}

func TestEveryRouteSucceedsAsOpenAPISays(t *testing.T) {
	h := withEveryKindOfState(t)
	spec := must(openapi3.NewLoader().LoadFromData([]byte(h.get("/openapi.yaml"))))
	check(t, spec.Validate(t.Context()))
	requests := map[string]struct{ feed, query, body string }{
		"predict":  {body: `{"inputs":"good"}`},
		"classify": {body: `{"text":"good","explain":true,"user":1}`},
		"texts":    {body: "good"},
		"labels":   {query: "?wait=true", body: `[{"text":"x","label":"negative"},{"text":"y","label":"negativ"}]`},
		"asks":     {body: `{"labeller":"ada","count":2,"sample":true}`},
		"forget":   {body: `{"text":"so so"}`},
		"lexicon":  {body: `{"action":"ban","word":"day"}`},
		"relabel":  {body: `{"action":"rename","from":"negative","to":"Negative"}`},
		"rollback": {body: `{"start":true}`},
		"subjects": {feed: "tags", body: `{"action":"name","id":1,"label":"volcano","examples":[1,2]}`},
		"shadow":   {feed: "tried"},
		"promote":  {feed: "tried"},
		"model":    {feed: "bert"},
		"rename":   {feed: "old", body: `{"to":"new"}`},
		"remove":   {feed: "gone"},
	}
	described := 0
	for _, item := range spec.Paths.Map() {
		described += len(item.Operations())
	}
	h.equal(len(api.Routes()), described)
	for _, r := range api.Routes() {
		method, path, _ := strings.Cut(r.Pattern, " ")
		operation := spec.Paths.Find(path).GetOperation(method)
		h.equal(slices.Contains(operation.Tags, access.Labeller), r.Role == access.Labeller)
		h.equal(operation.Security != nil, r.Role == "")
		request := requests[path[strings.LastIndex(path, "/")+1:]]
		url := strings.ReplaceAll(path, "{feed}", cmp.Or(request.feed, "default")) + request.query
		for token, role := range map[string]string{"wrong": "", access.LabellerToken(h.api.Token): access.Labeller} {
			if status, _ := h.http(method, url, token, request.body); (status == 401 || status == 403) == (r.Role == "" || r.Role == role) {
				t.Errorf("%s answers %q with %d", r.Pattern, role, status)
			}
		}
		status, reply := h.http(method, url, h.api.Token, request.body)
		response := operation.Responses.Status(status)
		if response == nil || status >= http.StatusMultipleChoices {
			t.Fatalf("%s: %d %s", r.Pattern, status, reply)
		}
		for kind, media := range response.Value.Content {
			if kind == "application/json" || kind == "application/jsonl" && len(response.Value.Content) == 1 {
				var value any
				check(t, json.Unmarshal([]byte(reply), &value))
				closed(media.Schema)
				if err := media.Schema.Value.VisitJSON(value); err != nil || reply == "[]\n" {
					t.Errorf("%s: %v in %s", r.Pattern, err, reply)
				}
			}
		}
	}
}

func TestAnotherSiteCannotCallTheAPI(t *testing.T) {
	h := withEmbedded(t, "")
	for method, want := range map[string]int{"POST": http.StatusForbidden, "OPTIONS": http.StatusMethodNotAllowed} {
		request := must(http.NewRequestWithContext(t.Context(), method, h.api.Base+feedAPI+"freeze", strings.NewReader(`{"frozen":true}`)))
		request.Header = http.Header{"Authorization": {"Bearer " + h.api.Token}, "Origin": {"http://elsewhere.test"}, "Sec-Fetch-Site": {"cross-site"}}
		response, err := h.api.HTTP.Do(request)
		check(t, err)
		must(io.ReadAll(response.Body))
		check(t, response.Body.Close())
		h.equal(response.StatusCode, want)
		h.equal(response.Header.Get("Access-Control-Allow-Origin"), "")
	}
	h.equal(h.status().Frozen, false)
	status, page := h.http("GET", "/", "", "")
	h.equal(status, http.StatusUnauthorized)
	h.contains(page, "Sign in")
}

func TestPredictTakesEachShapeOfInputs(t *testing.T) {
	h := withEmbedded(t, "")
	const good, bad = `[{positive},{negative}]`, `[{negative},{positive}]`
	for request, want := range map[string]string{
		`{"inputs":"great"}`: good, `{"inputs":["great","the shop"]}`: good, `{"inputs":[["great"],["awful","it"]]}`: "[" + good + "," + bad + "]",
		`{"inputs":"awful","parameters":{"top_k":1}}`: `[[{negative}]]`,
	} {
		h.equal(regexp.MustCompile(`"score":[^,]*,"label":|["\n]`).ReplaceAllString(h.submit("/predict", request), ""), want)
	}
	for _, request := range []string{`{"inputs":""}`, `{"inputs":["a","b","c"]}`, `{"inputs":1}`, `{}`, `x`} {
		status, reply := h.http("POST", "/predict", h.api.Token, request)
		h.equal(status, http.StatusUnprocessableEntity)
		h.contains(reply, `"error_type":"Validation"`)
	}
}

func TestHistoryAndTheLogOutliveARestart(t *testing.T) {
	h := withEmbedded(t, "")
	h.submit(feedAPI+"texts", `[{"text":"great"},{"text":"wonderful"},{"text":"awful"}]`)
	status, _ := h.http("POST", feedAPI+"labels", access.LabellerToken(h.api.Token), `{"text":"a secret","label":"negative"}`)
	h.equal(status, http.StatusAccepted)
	h.awaitLearned(3, 1)
	h.submit(feedAPI+"rollback", `{"start":true}`)
	h.restart("[feeds.default]\nmin_confidence = 0.25")
	for _, span := range []string{"5m", "720h"} {
		var points []wire.Point
		check(t, json.Unmarshal([]byte(h.get(feedAPI+"history?span="+span)), &points))
		var sum wire.Point
		for i := range points {
			sum.Add(&points[i])
		}
		h.equal([3]uint64{sum.Records, sum.Labels["positive"], sum.Labels["negative"]}, [3]uint64{3, 2, 1})
	}
	log := h.get(feedAPI + "log")
	h.contains(log, `"kind":"labels","by":"labeller at 127.0.0.1:`, `1 \"negative\"`, `"kind":"promotion"`,
		`"kind":"rollback","by":"operator at`, `min_confidence: \"0\" → \"0.25\"`)
	h.equal(strings.Contains(log, "secret"), false)
}
