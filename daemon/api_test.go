package daemon

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

const feedAPI = "/v1/feeds/default/"

func embedded(t *testing.T, toml string) *harness {
	t.Helper()
	t.Parallel()
	h := newHarness(t, "")
	h.start(toml)
	return h
}

func (h *harness) get(path string) string {
	h.Helper()
	status, body := h.http("GET", path, h.api.token, "")
	h.equal(status, http.StatusOK)
	return body
}

func (h *harness) submit(path, body string) string {
	h.Helper()
	status, reply := h.http("POST", path, h.api.token, body)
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

func TestEveryRouteAnswersAsOpenAPISays(t *testing.T) {
	h := embedded(t, "[feeds.default]\nask_share = 0.5")
	spec := must(openapi3.NewLoader().LoadFromData([]byte(h.get("/openapi.yaml"))))
	check(t, spec.Validate(t.Context()))
	h.submit(feedAPI+"texts", `[{"text":"great"},{"text":"a bad day"},{"text":"so so"},{"text":"fine"}]`)
	h.submit(feedAPI+"labels", `{"text":"lovely","label":"positive"}`)
	h.awaitLearned(4, 1)
	h.submit(feedAPI+"rollback", `{"start":true}`)
	bodies := map[string]string{
		"predict": `{"inputs":"good"}`, "classify": `{"text":"good","explain":true}`, "texts": "good", "labels": `{"text":"x","label":"negative"}`,
		"forget": `{"text":"gone"}`, "lexicon": `{"action":"ban","word":"day"}`, "relabel": `{"action":"rename","from":"negative","to":"Negative"}`,
	}
	described := 0
	for _, item := range spec.Paths.Map() {
		described += len(item.Operations())
	}
	routes := (&daemon{metrics: newMetrics(nil)}).api()
	h.equal(len(routes), described)
	for _, r := range routes {
		method, path, _ := strings.Cut(r.pattern, " ")
		operation := spec.Paths.Find(path).GetOperation(method)
		h.equal(slices.Contains(operation.Tags, labeller), r.role == labeller)
		h.equal(operation.Security != nil, r.role == "")
		url, body := strings.NewReplacer("{feed}", "default", "{chart}", "labels").Replace(path), bodies[path[strings.LastIndex(path, "/")+1:]]
		for token, role := range map[string]string{"wrong": "", LabellerToken(h.api.token): labeller} {
			if status, _ := h.http(method, url, token, body); (status == 401 || status == 403) == (r.role == "" || r.role == role) {
				t.Errorf("%s answers %q with %d", r.pattern, role, status)
			}
		}
		status, reply := h.http(method, url, h.api.token, body)
		response := operation.Responses.Status(status)
		if response == nil && !strings.HasSuffix(path, "/model") {
			t.Fatalf("%s: %d %s", r.pattern, status, reply)
		} else if response == nil {
			response = operation.Responses.Default()
		}
		for kind, media := range response.Value.Content {
			if strings.Contains(kind, "json") {
				var value any
				check(t, json.Unmarshal([]byte(reply), &value))
				closed(media.Schema)
				if err := media.Schema.Value.VisitJSON(value); err != nil || reply == "[]\n" {
					t.Errorf("%s: %v in %s", r.pattern, err, reply)
				}
			}
		}
	}
}

func TestAnotherSiteCannotCallTheAPI(t *testing.T) {
	h := embedded(t, "")
	for method, want := range map[string]int{"POST": http.StatusForbidden, "OPTIONS": http.StatusMethodNotAllowed} {
		request := must(http.NewRequestWithContext(t.Context(), method, h.api.base+feedAPI+"freeze", strings.NewReader(`{"frozen":true}`)))
		request.Header = http.Header{"Authorization": {"Bearer " + h.api.token}, "Origin": {"http://elsewhere.test"}, "Sec-Fetch-Site": {"cross-site"}}
		response, err := h.api.http.Do(request)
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
	h := embedded(t, "")
	const good, bad = `[{positive},{negative}]`, `[{negative},{positive}]`
	for request, want := range map[string]string{
		`{"inputs":"great"}`: good, `{"inputs":["great","the shop"]}`: good, `{"inputs":[["great"],["awful","it"]]}`: "[" + good + "," + bad + "]",
		`{"inputs":"awful","parameters":{"top_k":1}}`: `[[{negative}]]`,
	} {
		h.equal(regexp.MustCompile(`"score":[^,]*,"label":|["\n]`).ReplaceAllString(h.submit("/predict", request), ""), want)
	}
	for _, request := range []string{`{"inputs":""}`, `{"inputs":["a","b","c"]}`, `{"inputs":1}`, `{}`, `x`} {
		status, reply := h.http("POST", "/predict", h.api.token, request)
		h.equal(status, http.StatusUnprocessableEntity)
		h.contains(reply, `"error_type":"Validation"`)
	}
}

func TestHistoryAndTheLogOutliveARestart(t *testing.T) {
	h := embedded(t, "")
	h.submit(feedAPI+"texts", `[{"text":"great"},{"text":"wonderful"},{"text":"awful"}]`)
	status, _ := h.http("POST", feedAPI+"labels", LabellerToken(h.api.token), `{"text":"a secret","label":"negative"}`)
	h.equal(status, http.StatusAccepted)
	h.awaitLearned(3, 1)
	h.submit(feedAPI+"rollback", `{"start":true}`)
	h.restart("[feeds.default]\nmin_confidence = 0.25")
	for _, span := range []string{"5m", "720h"} {
		var points []Point
		check(t, json.Unmarshal([]byte(h.get(feedAPI+"history?span="+span)), &points))
		var sum Point
		for i := range points {
			sum.add(&points[i])
		}
		h.equal([3]uint64{sum.Records, sum.Labels["positive"], sum.Labels["negative"]}, [3]uint64{3, 2, 1})
	}
	log := h.get(feedAPI + "log")
	h.contains(log, `"kind":"labels","by":"labeller at 127.0.0.1:`, `1 \"negative\"`, `"kind":"promotion"`,
		`"kind":"rollback","by":"operator at`, `min_confidence: \"0\" → \"0.25\"`)
	h.equal(strings.Contains(log, "secret"), false)
}

func FuzzPredictInputs(f *testing.F) {
	f.Add(`[["a","b"],["c"]]`)
	f.Fuzz(func(t *testing.T, inputs string) {
		if batch, isBatch, err := parseInputs([]byte(inputs)); err == nil && (len(batch) == 0 || !isBatch && len(batch) > 1) {
			t.Error(batch)
		}
	})
}
