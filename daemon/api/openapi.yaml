openapi: 3.0.3
info:
  title: labeltide
  version: "1"
  description: Labels text feeds. Bodies have at most 8 MiB. A labeller's token may call only what is tagged `labeller`.
  license: {name: MIT}
servers: [{url: "http://127.0.0.1:8347"}]
security: [{token: []}]
paths:
  /healthz:
    get:
      summary: Whether the process runs
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}}
  /readyz:
    get:
      summary: Whether every feed serves, and if not what is wrong
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}, "503": {$ref: "#/components/responses/Text"}}
  /metrics:
    get:
      summary: Metrics for Prometheus
      security: []
      responses: {"200": {$ref: "#/components/responses/Text"}}
  /openapi.yaml:
    get:
      summary: This file
      responses: {"200": {$ref: "#/components/responses/Text"}, default: &error {$ref: "#/components/responses/Error"}}
  /predict:
    post: &predict
      summary: Classify as Hugging Face's text-embeddings-inference does
      description: Without a feed in the path, it means the only feed or the one named `default`.
      tags: [labeller]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [inputs]
              properties:
                inputs:
                  description: A text, a text and its target, or a list of lists of either.
                  anyOf: [{type: string}, &strings {type: array, items: {type: string}}, {type: array, items: *strings}]
                raw_scores: {type: boolean, description: Logarithms in place of probabilities.}
                parameters: {type: object, properties: {top_k: {type: integer, nullable: true}}}
      responses:
        "200":
          description: The labels, best first. For several inputs, or with `parameters`, a list of such lists.
          content:
            application/json:
              schema: {anyOf: [&ranking {$ref: "#/components/schemas/Ranking"}, {type: array, items: *ranking}]}
        default: *error
  /v1/status:
    get:
      summary: Each feed's state
      responses:
        "200":
          description: What `labeltide status --json` prints.
          content:
            application/json:
              schema:
                type: object
                properties:
                  version: {type: string}
                  started: &time {type: string, format: date-time}
                  feeds: {type: array, items: {$ref: "#/components/schemas/Status"}}
                  unconfigured:
                    description: The feeds that have state, and that the config does not name.
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        learned: {type: integer}
                        true_labels: {type: integer}
                        waiting: {type: integer, description: "Messages that were confirmed, and that nothing answers."}
        default: *error
  /v1/backup:
    get:
      summary: A consistent, compacted copy of every feed's checkpoints and true labels
      responses: {"200": {description: What `labeltide restore` takes., content: {application/octet-stream: {}}}, default: *error}
  /v1/feeds:
    get:
      summary: The feeds, their labels, and what the token is
      tags: [labeller]
      responses:
        "200":
          description: The feeds, by name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  role: {type: string, enum: [operator, labeller]}
                  feeds:
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        labels: *strings
                        multi_label: {type: boolean}
                        allow_none: {type: boolean}
                        renamed:
                          description: The present name of each label that was renamed or merged, by its earlier one.
                          type: object
                          additionalProperties: {type: string}
        default: *error
  /v1/feeds/{feed}/predict:
    parameters: &feed [{name: feed, in: path, required: true, schema: {type: string}}]
    post: *predict
  /v1/feeds/{feed}/classify:
    parameters: *feed
    post:
      summary: Label texts, and store or learn nothing
      description: Objects are in the feed's own shape, or with the header `Labeltide-Shape` in the one below.
      tags: [labeller]
      requestBody: {$ref: "#/components/requestBodies/Texts"}
      responses:
        "200":
          description: A line for each record.
          content: {application/jsonl: {schema: {$ref: "#/components/schemas/Result"}}}
        default: *error
  /v1/feeds/{feed}/texts:
    parameters: *feed
    post:
      summary: Publish texts to the feed
      parameters: [{name: subject, in: query, description: If the feed reads several., schema: {type: string}}]
      requestBody: {$ref: "#/components/requestBodies/Texts"}
      responses:
        "202": &accepted {description: JetStream has them.}
        "429": {$ref: "#/components/responses/Error"}
        default: *error
  /v1/feeds/{feed}/labels:
    parameters: *feed
    get:
      summary: The stored true labels
      responses:
        "200": {description: Oldest first., content: {application/json: {schema: {type: array, items: &label {$ref: "#/components/schemas/Label"}}}}}
        default: *error
    post:
      summary: Teach true labels, by text or by id
      description: One that is refused goes to the dead subject. A labeller's token adds no labels.
      tags: [labeller]
      parameters: [{name: wait, in: query, description: Answer once they are stored or refused., schema: {type: boolean, default: false}}]
      requestBody:
        required: true
        content: {application/json: {schema: {anyOf: [*label, {type: array, items: *label}]}}, application/jsonl: {schema: *label}}
      responses:
        "200":
          description: With `wait`, what has become of them.
          content:
            application/json:
              schema:
                type: object
                properties:
                  stored: {type: integer}
                  corrected: {type: integer, description: Those of the stored that replaced an earlier label of their text.}
                  added: {type: array, items: {type: string}, description: The labels that the feed did not have.}
                  refused: {type: array, items: {type: object, properties: {line: {type: integer}, cause: {type: string}}}}
        "202": *accepted
        "429": {$ref: "#/components/responses/Error"}
        "504": {$ref: "#/components/responses/Error"}
        default: *error
  /v1/feeds/{feed}/asks:
    parameters: *feed
    get:
      summary: The newest texts that the feed asks about, and that have no label yet
      tags: [labeller]
      parameters: [{name: before, in: query, description: From the page before., schema: {type: integer}}]
      responses:
        "200":
          description: Up to 20. `before` is 1 on the last page.
          content: &asks
            application/json:
              schema: {type: object, properties: {before: {type: integer}, asks: {type: array, items: {$ref: "#/components/schemas/Ask"}}}}
        default: *error
    post:
      summary: Get texts to label, which nobody else is handed for two minutes
      description: Each call renews all that the labeller holds.
      tags: [labeller]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [labeller]
              properties:
                labeller: {type: string, description: Any name that stays the same.}
                count: {type: integer, minimum: 0, maximum: 100, description: Of further texts.}
                skip: {type: array, items: {type: string}, description: "Ids to give back, and not to be offered to this labeller again."}
                sample: {type: boolean, description: "Only randomly drawn texts, from the stored results if there are any."}
                from: {type: string, format: date-time, description: "With sample, the start of the records' own time."}
                to: {type: string, format: date-time, description: Its end.}
      responses:
        "200": {description: "The further texts, or with a count of 0 those that the labeller holds.", content: *asks}
        default: *error
  /v1/feeds/{feed}/quality:
    parameters: *feed
    get:
      summary: How right the feed is, by its random sample and its held-out file
      parameters:
        - {name: from, in: query, description: "By the records' own time: a time, a date, or how long ago, such as 7d.", schema: {type: string}}
        - {name: to, in: query, description: The first moment that does not count., schema: {type: string}}
        - {name: zone, in: query, description: Of a date., schema: {type: string, default: UTC}}
      responses:
        "200": {description: What `labeltide quality --json` prints., content: {application/json: {schema: {$ref: "#/components/schemas/Quality"}}}}
        default: *error
  /v1/feeds/{feed}/results:
    parameters: *feed
    get:
      summary: The stored results that meet all the parameters, the latest first
      parameters:
        - {name: words, in: query, description: 'Words that the text has, and "phrases in quotes".', schema: {type: string, maxLength: 1000}}
        - {name: label, in: query, description: "A label, or %none.", schema: {type: string}}
        - {name: min_confidence, in: query, schema: &confidence {type: number, minimum: 0, maximum: 1}}
        - {name: max_confidence, in: query, schema: *confidence}
        - &from {name: from, in: query, description: "The earliest of the records' own times: RFC 3339, a date, or how long ago, as 90m or 7d.", schema: {type: string}}
        - &to {name: to, in: query, description: The first time that does not count., schema: {type: string}}
        - &zone {name: zone, in: query, description: "Of dates and periods, such as Europe/Berlin.", schema: {type: string, default: UTC}}
        - {name: id, in: query, description: Any of these., schema: {type: array, maxItems: 1000, items: {type: string}}}
        - {name: field, in: query, description: NAME=VALUE of a kept field., schema: {type: array, maxItems: 20, items: {type: string}}}
        - {name: limit, in: query, description: A page also ends at 8 MiB of text., schema: {type: integer, default: 50, minimum: 0, maximum: 1000}}
        - {name: next, in: query, description: From the page before., schema: {type: string}}
        - {name: format, in: query, description: Exports all that match in place of a page., schema: {type: string, enum: [jsonl, csv, tsv, parquet]}}
        - {name: partial, in: query, description: Exports even if daemons of a shared feed do not answer., schema: {type: boolean}}
      responses:
        "200":
          description: A page, or an export.
          content:
            application/json:
              schema:
                type: object
                properties:
                  results: &storedResults {type: array, items: {$ref: "#/components/schemas/StoredResult"}}
                  total: {type: integer, description: "That match, on all pages."}
                  next: {type: string, description: Absent on the last page.}
                  stored: {type: integer, description: All that the feed holds.}
                  missing: &missing {type: array, items: {type: string}, description: The daemons of a shared feed that did not answer.}
            application/jsonl: {schema: {$ref: "#/components/schemas/StoredResult"}}
            text/csv: {}
            text/tab-separated-values: {}
            application/vnd.apache.parquet: {}
        default: *error
  /v1/feeds/{feed}/summary:
    parameters: *feed
    get:
      summary: Counts, events and typical texts of a span of the records' own time
      parameters:
        - *from
        - *to
        - *zone
        - {name: by, in: query, description: By default the shortest that gives up to 100 periods., schema: &by {type: string, enum: [minute, quarter, hour, day, week, month, year]}}
        - {name: split, in: query, description: A kept field., schema: {type: string}}
        - {name: typical, in: query, description: Texts of each label., schema: {type: integer, default: 0, minimum: 0, maximum: 20}}
      responses:
        "200":
          description: The summary.
          content:
            application/json:
              schema:
                type: object
                properties:
                  <<: &period
                    start: {type: string, format: date-time}
                    end: {type: string, format: date-time}
                    <<: &counts
                      records: {type: integer}
                      labels: {type: object, additionalProperties: {type: integer}}
                      unlabelled: {type: integer, description: "Empty texts, and those on which the feed abstained."}
                      empty: {type: integer, description: The empty texts alone.}
                  scores: {type: object, additionalProperties: {type: number}, description: Each label's sum of the scores of at least 0.05.}
                  first: {type: string, format: date-time, description: "The earliest minute that has records, also outside the span."}
                  last: {type: string, format: date-time}
                  by: *by
                  periods: {type: array, items: {type: object, properties: *period}}
                  split: {type: string}
                  groups:
                    type: array
                    description: Of the stored results, largest first.
                    items: {type: object, properties: {<<: *counts, value: {type: string}}}
                  shares: {type: array, description: If the span has a random sample., items: {$ref: "#/components/schemas/LabelShare"}}
                  typical: {type: object, additionalProperties: *storedResults}
                  events: {type: array, description: Up to 500., items: {type: object, additionalProperties: true}}
                  missing: *missing
        default: *error
  /v1/feeds/{feed}/history:
    parameters: *feed
    get:
      summary: What the feed did, in equal periods up to now
      parameters: [{name: span, in: query, description: From 1m to 720h., schema: {type: string, default: 1h}}]
      responses:
        "200": {description: Oldest first., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Point"}}}}}
        default: *error
  /v1/feeds/{feed}/events:
    parameters: *feed
    get:
      summary: The events of 30 days
      parameters: &last [{name: last, in: query, description: Only so many., schema: {type: integer}}]
      responses:
        "200":
          description: Oldest first. Each kind has further members.
          content:
            application/json:
              schema:
                type: array
                items: {type: object, additionalProperties: true, properties: {event: {type: string}, feed: {type: string}, time: *time, message: {type: string}}}
        default: *error
  /v1/feeds/{feed}/log:
    parameters: *feed
    get:
      summary: Who or what has changed the feed, over 400 days
      parameters: *last
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    time: *time
                    feed: {type: string}
                    kind: {type: string, enum: [labels, promotion, rollback, operation, config]}
                    by: {type: string}
                    message: {type: string}
        default: *error
  /v1/feeds/{feed}/checkpoints:
    parameters: *feed
    get:
      summary: The kept checkpoints
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: integer}
                    time: *time
                    snapshot: {type: integer}
                    records: {type: integer}
                    method: {type: string}
                    labels: *strings
                    true_labels: {type: integer, description: That the feed had been given by then.}
                    reason: {type: string, enum: [routine, operation, update, promotion, replaced]}
                    serves: {type: boolean, description: "The model that serves is this one, or has grown from it since. True of one checkpoint."}
                    undone: {type: boolean, description: A rollback has gone back past it.}
        default: *error
  /v1/feeds/{feed}/model:
    parameters: *feed
    get:
      summary: A fine-tuned encoder's folder
      responses: {"200": {description: A tar archive., content: {application/x-tar: {}}}, default: *error}
  /v1/feeds/{feed}/model-file:
    parameters: *feed
    get:
      summary: The model that serves, as the file that --from takes
      parameters: [{name: texts, in: query, description: Keep the texts in it., schema: {type: boolean, default: false}}]
      responses: {"200": {description: A zip archive., content: {application/zip: {}}}, default: *error}
  /v1/feeds/{feed}/lexicon:
    parameters: *feed
    get:
      summary: The words that stand for each label
      responses:
        "200":
          description: By label.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties: {word: {type: string}, label: {type: string}, origin: {type: string, enum: [pinned, banned, seeded, taught, learned]}}
        default: *error
    post:
      summary: Pin a word to a label, ban it, or clear either
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [action, word], properties: {action: {type: string, enum: [pin, ban, clear]}, word: {type: string}, label: {type: string}}}
      responses: &done
        "200": {description: "It is done, and in a checkpoint.", content: {application/json: {schema: {type: object, properties: {message: {type: string}}}}}}
        "409": {$ref: "#/components/responses/Error"}
        default: *error
  /v1/feeds/{feed}/subjects:
    parameters: *feed
    get:
      summary: The new subjects that wait to be named or dismissed
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: integer}
                    words: *strings
                    texts: {type: integer, description: How many it had when it was found.}
                    among: {type: integer, description: The recent records that those were among.}
                    examples:
                      description: The most typical first. A long text has only its start and end.
                      type: array
                      items: {type: object, properties: {number: {type: integer}, id: {type: string}, text: {type: string}, target: {type: string}}}
        default: *error
    post:
      summary: Teach a subject's examples as a label or as having none, or dismiss it
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [action, id]
              properties:
                action: {type: string, enum: [name, none, dismiss]}
                id: {type: integer}
                label: {type: string, description: "For name: a new label, or one that the feed has."}
                examples: {type: array, items: {type: integer}, description: The numbers of those that a person has confirmed.}
      responses: *done
  /v1/feeds/{feed}/relabel:
    parameters: *feed
    post:
      summary: Rename a label, merge it into another, or delete it with its true labels
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [action, from], properties: {action: {type: string, enum: [rename, merge, delete]}, from: {type: string}, to: {type: string}}}
      responses: *done
  /v1/feeds/{feed}/rollback:
    parameters: *feed
    post:
      summary: Go back to an earlier model, by default the next one back
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                to: {type: integer, description: A checkpoint's id.}
                start: {type: boolean, description: Forget all that was learned from the stream.}
                freeze: {type: boolean}
      responses: *done
  /v1/feeds/{feed}/shadow:
    parameters: *feed
    get:
      summary: How the candidate in the feed's shadow compares with the model that serves. 404 without one
      responses:
        "200":
          description: The records are those since the candidate was made.
          content:
            application/json:
              schema:
                type: object
                properties:
                  changes: {type: array, items: {type: string}, description: The settings that differ.}
                  since: *time
                  training: {type: boolean, description: The candidate is still being made.}
                  problem: {type: string, description: Why the shadow has stopped.}
                  records: {type: integer}
                  waiting: {type: integer}
                  skipped: {type: integer, description: Records that the candidate was too slow for.}
                  disagreements: {type: integer}
                  pairs:
                    description: The commonest kinds of disagreement. An answer is empty for no label, and has commas between several.
                    type: array
                    items:
                      type: object
                      properties:
                        serving: {type: string}
                        candidate: {type: string}
                        count: {type: integer}
                        texts: {type: array, items: {type: object}, description: "The latest, as stored results with the candidate's answers."}
                  sampled: {type: integer, description: Labels of the random sample that the two are judged on.}
                  held_out: {type: integer, description: Held-out texts that they are judged on.}
                  serving: {$ref: "#/components/schemas/Estimate"}
                  candidate: {$ref: "#/components/schemas/Estimate"}
                  gain: {$ref: "#/components/schemas/Estimate"}
                  better: {type: string, enum: [serving, candidate, ""]}
        default: *error
  /v1/feeds/{feed}/promote:
    parameters: *feed
    post:
      summary: Make the candidate the model that serves
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                force: {type: boolean, description: Also if the model that serves is better.}
      responses: *done
  /v1/feeds/{feed}/forget:
    parameters: *feed
    post:
      summary: Remove a record's text, named by its id or by itself
      requestBody: {content: {application/json: {schema: {type: object, properties: {id: {type: string}, text: {type: string}}}}}}
      responses: *done
  /v1/feeds/{feed}/freeze:
    parameters: *feed
    post:
      summary: Stop or resume learning
      requestBody: {content: {application/json: {schema: {type: object, properties: {frozen: {type: boolean}}}}}}
      responses: *done
  /v1/feeds/{feed}/rename:
    parameters: *feed
    post:
      summary: Give the state of a feed that the config no longer names to one that it does
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [to]
              properties:
                to: {type: string}
                keep_model: {type: string, description: The one of the two feeds whose model stays. Needed if the new one has learned more.}
      responses: *done
  /v1/feeds/{feed}/remove:
    parameters: *feed
    post:
      summary: Delete the state and the streams of a feed that the config no longer names
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {force: {type: boolean, description: "Also if it has true labels, or input or results that wait."}}}
      responses: *done
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From `labeltide token`.}
  requestBodies:
    Texts:
      required: true
      content:
        text/plain: {schema: {type: string}}
        application/json: {schema: {anyOf: [&text {$ref: "#/components/schemas/Text"}, {type: array, items: *text}]}}
        application/jsonl: {schema: *text}
  responses:
    Text: {description: Plain text., content: {text/plain: {schema: {type: string}}}}
    Error:
      description: What is wrong.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}, error_type: {type: string, description: From predict only.}}}
  schemas:
    Text:
      type: object
      required: [text]
      properties:
        id: {type: string}
        text: {type: string}
        target: {type: string}
        time: {type: string}
        explain: {type: boolean}
        fields: {type: object, additionalProperties: true, description: Passed through to the result.}
    Label:
      type: object
      properties: &labelMembers
        id: {type: string}
        text: {type: string}
        target: {type: string}
        label:
          description: The text's label. With multi_label a list of all of them, and with that or allow_none an empty list for none.
          anyOf: [{type: string}, *strings]
        also: {description: "With multi_label, labels that the text has, whatever its others are.", anyOf: [{type: string}, *strings]}
        not: {description: "With multi_label, labels that it does not have.", anyOf: [{type: string}, *strings]}
        new: {type: boolean, description: "The label is meant as a new one, although it looks like a slip."}
        sample: {$ref: "#/components/schemas/Sample"}
        time: *time
    Ask:
      type: object
      properties:
        id: {type: string}
        text: {type: string}
        target: {type: string}
        guess: {type: string}
        guesses: {type: array, items: {type: string}, description: "With multi_label, all that the text is taken to have."}
        confidence: {type: number}
        likeliest: *ranking
        sample: {$ref: "#/components/schemas/Sample"}
    Sample:
      description: How a randomly drawn record was answered. Its label counts toward the feed's accuracy only if it repeats this unchanged.
      type: object
      nullable: true
      properties:
        id: {type: string}
        time: *time
        given: *strings
        scores: *ranking
        unadapted: {type: array, nullable: true, items: {type: string}, description: "What would have been given without adapting, if that is known."}
    Estimate:
      description: A share from 0 to 1, its 95% interval, and the number of true labels that it rests on.
      type: object
      nullable: true
      properties: {value: {type: number}, low: {type: number}, high: {type: number}, count: {type: integer}}
    Marks:
      type: object
      nullable: true
      properties:
        accuracy: {$ref: "#/components/schemas/Estimate"}
        frozen_accuracy: {$ref: "#/components/schemas/Estimate"}
        answered_accuracy: {$ref: "#/components/schemas/Estimate"}
        labels:
          type: array
          items:
            type: object
            properties: {label: {type: string}, precision: {$ref: "#/components/schemas/Estimate"}, recall: {$ref: "#/components/schemas/Estimate"}}
        confusions:
          description: The most frequent first. An empty name stands for no label.
          type: array
          items: {type: object, properties: {truth: {type: string}, given: {type: string}, count: {type: integer}, texts: {type: array, items: *label}}}
    LabelShare:
      type: object
      properties: {label: {type: string}, counted: {type: number}, "true": {$ref: "#/components/schemas/Estimate"}}
    Quality:
      type: object
      properties:
        from: *time
        to: *time
        records: {type: integer}
        unsampled: {type: number, description: The share of them in long stretches with no label of the sample. It widens every interval.}
        sample: {$ref: "#/components/schemas/Marks"}
        held_out: {$ref: "#/components/schemas/Marks"}
        shares: {type: array, items: {$ref: "#/components/schemas/LabelShare"}}
        doubts:
          description: True labels that look mistaken, of any time.
          type: array
          items: {type: object, properties: {<<: *labelMembers, likelier: {type: string}, confidence: {type: number}}}
    Ranking: {type: array, items: {type: object, required: [label, score], properties: {label: {type: string}, score: {type: number}}}}
    Result:
      type: object
      required: [id, label, snapshot, by]
      properties:
        id: {type: string}
        label: {type: string, nullable: true}
        labels: {type: array, items: {type: string}, description: "With multi_label, all that the text has. The first is label."}
        reason: {type: string, description: Why there is no label.}
        confidence: {type: number}
        scores: {type: object, additionalProperties: {type: number}}
        snapshot: {type: integer}
        by: {type: string, enum: [student, encoder, llm]}
        why: {type: array, items: {type: object, properties: {word: {type: string}, weight: {type: number}}}}
        fields: {type: object, additionalProperties: true}
    StoredResult:
      type: object
      properties:
        id: {type: string}
        time: {type: string, format: date-time, description: "The record's own, or else when its message was stored."}
        text: {type: string}
        target: {type: string}
        labels: {type: array, items: {type: string}}
        scores:
          type: array
          description: The highest, and all others of at least 0.05.
          items: {type: object, properties: {label: {type: string}, score: {type: number}}}
        confidence: {type: number}
        reason: {type: string, description: Why it has no label.}
        fields: {type: object, additionalProperties: true}
        truth: {type: array, nullable: true, items: {type: string}, description: 'Its true labels: null if it has none, and empty for "none of these".'}
        not: {type: array, items: {type: string}, description: Labels that a person has said no to.}
    Point:
      type: object
      properties:
        start: {type: integer, description: In Unix seconds.}
        seconds: {type: integer}
        records: {type: integer}
        labels: {type: object, additionalProperties: {type: integer}}
        messages: {type: integer}
        latency_sum: {type: number, description: In seconds.}
        latency_max: {type: number}
        backlog: {type: integer}
        learner_lag: {type: integer}
        drift: {type: number}
        accuracy: &share {type: number, nullable: true}
        frozen_accuracy: *share
    Status:
      type: object
      properties:
        name: {type: string}
        method: {type: string}
        frozen: {type: boolean}
        learner: {type: string, description: "Where it runs, if that is another daemon."}
        labels: *strings
        stream: {type: string}
        input: {type: array, nullable: true, items: {type: string}}
        keep: *strings
        keeps_results: {type: boolean}
        output: {type: string}
        problems: *strings
        device: {type: string}
        why_cpu: {type: string}
        model: {type: string}
        encoder: {type: string}
        llm: {type: object, additionalProperties: true}
        examples: {type: array, items: *label, description: In the LLM's prompt.}
        teachers: {type: array, items: {type: object, properties: {name: {type: string}, share: {type: number}, limit: {type: number}}}}
        backlog: {type: integer, nullable: true, description: Messages without a result.}
        learner_lag: {type: integer}
        learned: {type: integer}
        true_labels: {type: integer, description: Without corrections.}
        accuracy: *share
        accuracy_interval: {$ref: "#/components/schemas/Estimate"}
        accuracy_source: {type: string, enum: [sample, held_out]}
        frozen_accuracy: *share
        drift: {type: number}
        drift_threshold: {type: number}
        snapshot: {type: integer}
        vocabulary: {type: integer}
        multi_label: {type: boolean}
        allow_none: {type: boolean}
        precision:
          description: How the feed meets its min_precision.
          type: object
          properties:
            target: {type: number}
            threshold: {type: number, description: The least confidence of an answer without a teacher. Above 1 if none will do.}
            answered: {type: number, description: The share of recent answers that meet it.}
            true_labels: {type: integer}
        finds_subjects: {type: boolean}
        subjects: {type: integer, description: New ones that wait to be named or dismissed.}
        has_shadow: {type: boolean}
        promoted: {type: array, items: {type: string}, description: The settings that a promotion lays over the config.}
        webhook:
          type: object
          properties:
            host: {type: string}
            waiting: {type: integer, description: Events.}
            problem: {type: string}
        unknown_languages:
          description: The shares of recent records in languages or scripts that the model does not know, if they are a quarter or more.
          type: array
          items: {type: object, properties: {language: {type: string}, share: {type: number}}}
        checkpoint: *time
