openapi: 3.1.0
info:
  title: Duebell
  version: "1"
  description: Any processor answers for the whole fleet. Answers may gain fields. See docs/api.md.
servers: [{url: /}]
security: [{read: []}, {operate: []}, {}]
paths:
  /v1/status:
    get:
      operationId: status
      summary: The verdict, the backlog and the shards
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
  /v1/history:
    get:
      operationId: history
      summary: The last hour, oldest first
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
  /v1/reminders:
    get:
      operationId: list
      summary: List reminders, oldest first
      description: An unknown parameter is refused.
      parameters:
        - {name: state, in: query, schema: {type: array, items: {$ref: "#/components/schemas/State"}}}
        - {name: reason, in: query, schema: {type: array, items: {type: string}}}
        - {name: region, in: query, schema: {type: array, items: {type: string}}}
        - {name: destination, in: query, schema: {type: array, items: {type: string}}}
        - {name: type, in: query, schema: {type: array, items: {type: string}}}
        - {name: no_region, in: query, schema: {type: boolean}}
        - {name: in_window, in: query, schema: {type: boolean}}
        - {name: ids, in: query, schema: {type: array, items: {type: string}}}
        - {name: key, in: query, schema: {type: string}}
        - {name: provider_message_id, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {type: array, items: {type: integer}}, description: Of the last reply.}
        - {name: cause, in: query, schema: {type: array, items: {type: string}}, description: A cause's id or its text.}
        - {name: at_risk, in: query, schema: {type: boolean}}
        - {name: late, in: query, schema: {type: boolean}, description: Due for a minute and not settled.}
        - {name: deadline_before, in: query, schema: {type: string, format: date-time}}
        - {name: since, in: query, schema: {type: string, format: date-time}, description: Inclusive.}
        - {name: until, in: query, schema: {type: string, format: date-time}, description: Exclusive.}
        - {name: time_field, in: query, schema: {$ref: "#/components/schemas/TimeField"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: cursor, in: query, schema: {type: string}, description: The previous page's next.}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
    post:
      operationId: submit
      summary: Publish an event
      description: Answered once the broker has it. Sending it again is safe.
      security: [{operate: []}]
      parameters:
        - {name: Idempotency-Key, in: header, schema: {type: string}, description: "The id, bare or quoted. If the body has one too, they must be equal."}
        - {name: traceparent, in: header, schema: {type: string}}
        - {name: tracestate, in: header, schema: {type: string}}
        - {name: correlation-id, in: header, schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
      responses:
        "202":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/Accepted"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/reminders/{id}:
    get:
      operationId: show
      summary: One reminder, with its timeline
      description: The answer is 404 only if every shard says so.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: "Percent-encoded, slashes included. Write the ids . and .. as %2E and %2E%2E."}
        - {name: payload, in: query, schema: {type: boolean}, description: Includes the payload.}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Found"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/searches:
    post:
      operationId: search
      summary: List reminders, with a filter that is too long for a URL
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
  /v1/causes:
    get:
      operationId: causes
      summary: Dead letters, reviews and rejected records, grouped by cause
      description: It also takes the other filters of a list. Rejected records are left out unless they can be listed by the filter.
      parameters:
        - {name: state, in: query, schema: {type: array, items: {type: string, enum: [review, expired, dead_lettered, rejected]}}}
        - {name: destination, in: query, schema: {type: array, items: {type: string}}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Causes"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
  /v1/rejections:
    get:
      operationId: rejections
      summary: The latest rejected records, from the error topic
      parameters:
        - {name: reason, in: query, schema: {type: array, items: {type: string}}}
        - {name: cause, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, schema: {type: array, items: {type: string}}}
        - {name: key, in: query, description: The record's key., schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: until, in: query, schema: {type: string, format: date-time}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Rejections"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/previews:
    post:
      operationId: preview
      summary: What an operation would do now
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/operations:
    get:
      operationId: operations
      summary: Running and recent operations, newest first
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Operations"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
    post:
      operationId: start
      summary: Start a replay, resolve, cancel, erase, pause, resume or limit
      security: [{operate: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
      responses:
        "202":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/operations/{id}:
    get:
      operationId: operation
      summary: An operation's progress
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/operations/{id}/stop:
    post:
      operationId: stop
      summary: Stop an operation from taking more reminders
      description: The answer is the operation as the stop found it. If it was running, the stop is kept as an action.
      security: [{operate: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Signature"}}}
      responses:
        "202":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/actions:
    get:
      operationId: actions
      summary: Who did what, when and why, newest first
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Actions"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
  /v1/reload:
    post:
      operationId: reload
      summary: Have every processor read its file again
      security: [{operate: []}]
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Reloads"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
  /v1/destinations:
    get:
      operationId: listDestinations
      summary: List the managed destinations, by name
      description: This and the routes below answer 404 without managed_destinations. An unknown parameter is refused.
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [enabled, disabled, failing]}}
        - {name: search, in: query, schema: {type: string}, description: A part of the name or of the host.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: cursor, in: query, schema: {type: string}, description: "The name to begin at, such as the previous page's next."}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Destinations"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/destinations/{name}:
    get:
      operationId: showDestination
      summary: One managed destination, with its recent calls and the preview of its deletion
      parameters:
        - {$ref: "#/components/parameters/Name"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationFound"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
    put:
      operationId: putDestination
      summary: Create a managed destination, or replace its settings
      description: Answered once the broker has it. Its state stays, and so do its secrets unless the body has some.
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
        - {name: If-Match, in: header, schema: {type: string, enum: ["*"]}, description: Answers 404 instead of creating one.}
        - {name: If-None-Match, in: header, schema: {type: string, enum: ["*"]}, description: Answers 409 instead of replacing one.}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Data"}}}
      responses:
        "200":
          description: It was there
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationChanged"}}}
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationChanged"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: deleteDestination
      summary: Delete a managed destination, and suppress the reminders that wait for it
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
        - {name: preview, in: query, schema: {type: string}, description: "From showing the destination. If a reminder waits that it did not count, the answer is 409."}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationDeleted"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/destinations/{name}/enable:
    post:
      operationId: enableDestination
      summary: Switch a managed destination on
      description: Its dead letters wait for a replay.
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/By"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationChanged"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/destinations/{name}/disable:
    post:
      operationId: disableDestination
      summary: Switch a managed destination off
      description: Each of its reminders becomes a dead letter when it is due.
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/By"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationChanged"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/destinations/{name}/rotate:
    post:
      operationId: rotateDestination
      summary: Make a new signing secret
      description: The old ones go on signing for the overlap.
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Rotation"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/DestinationChanged"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/destinations/{name}/test:
    post:
      operationId: testDestination
      summary: Send a managed destination a reminder
      description: Ask for the id to see how it went.
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Name"}
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Test"}}}
      responses:
        "202":
          description: Accepted
          content: {application/json: {schema: {$ref: "#/components/schemas/Tested"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/reseal:
    post:
      operationId: reseal
      summary: Seal the managed destinations with the first encryption key
      description: It works for up to 20 seconds. Send it again while some are left and some were resealed.
      security: [{operate: []}]
      parameters:
        - {$ref: "#/components/parameters/Actor"}
        - {$ref: "#/components/parameters/Note"}
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/By"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Resealed"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /v1/openapi.yaml:
    get:
      operationId: openapi
      summary: This document
      responses:
        "200":
          description: OK
          content: {application/yaml: {schema: {type: string}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "414": {$ref: "#/components/responses/QueryTooLong"}
components:
  securitySchemes:
    read: {type: http, scheme: bearer, description: The setting tokens.read. Not needed if it is unset.}
    operate: {type: http, scheme: bearer, description: The setting tokens.operate. Not needed if it is unset.}
  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string}, description: "Up to 200 bytes, in any case. Percent-encoded, slashes included."}
    Actor: {name: actor, in: query, schema: {type: string, default: api}, description: "Who, for the audit log."}
    Note: {name: note, in: query, schema: {type: string}, description: Why.}
  responses:
    Conflict:
      description: The present state forbids it. Nothing was changed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Invalid:
      description: The request or the event is refused. Nothing was written.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unauthorized:
      description: The token is missing or wrong.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Forbidden:
      description: The token may only read, or the request is for another host name or from another site.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    NotFound:
      description: Every shard answered, and none has it.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    TooLarge:
      description: The body is too large.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    QueryTooLong:
      description: The query is over 16 KiB.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Unavailable:
      description: A shard or the broker did not answer.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    State:
      type: string
      enum: [scheduled, eligible, deferred, leased, retryable, ambiguous, review, delivered, suppressed, expired, dead_lettered]
    TimeField: {type: string, enum: [changed, created, not_before, deadline], default: changed}
    Verdict: {type: string, enum: [healthy, attention, degraded, incomplete]}
    Skipped: {type: object, additionalProperties: {type: integer}, description: Counts of reminders by why they are left out.}
    Problem:
      description: The body of every answer that is not a success.
      type: object
      required: [error, detail]
      properties:
        error: {type: string, enum: [invalid, contract_violation, too_large, unauthorized, forbidden, not_found, method_not_allowed, conflict, incomplete, unavailable, internal]}
        detail: {type: string, description: For people. It names the field and the fix.}
    Coverage:
      type: object
      required: [missing_shards]
      properties:
        missing_shards: {type: array, items: {type: integer}, description: "Shards that did not answer. Unless it is empty, counts are too low."}
    Source:
      description: A record's place in a topic.
      type: object
      required: [topic, partition, offset]
      properties:
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer}
    Event:
      description: The clean form. The looser forms of docs/events.md are accepted too.
      type: object
      properties:
        id: {type: string, description: "The idempotency key. Required unless the Idempotency-Key header gives it, or a key is cancelled."}
        key: {type: string, description: Groups related reminders. Defaults to the id.}
        action: {type: string, enum: [schedule, cancel, reschedule, import_delivered, import_review]}
        destinations: {type: array, items: {type: string}, maxItems: 16, description: "In place of destination. Each gets a copy with its own state and outcome, under the same id."}
        type: {type: string}
        schema_version: {type: integer}
        destination: {type: string}
        region: {type: string}
        not_before: {type: string, format: date-time}
        business_deadline: {type: string, format: date-time}
        reason: {type: string, description: Why it is cancelled.}
        payload: {description: Any JSON value. It reaches the receiver byte for byte.}
    Accepted:
      type: object
      required: [id, source]
      properties:
        id: {type: string}
        source: {$ref: "#/components/schemas/Source"}
        warning: {type: string, description: What may not have been meant.}
    Labels:
      description: What reminders are counted by. Those that do not apply are empty.
      type: object
      required: [state, reason, destination, region, type]
      properties:
        state: {$ref: "#/components/schemas/State"}
        reason: {type: string}
        destination: {type: string}
        region: {type: string}
        type: {type: string}
    Row:
      description: A reminder in a list.
      type: object
      allOf: [{$ref: "#/components/schemas/Labels"}]
      required: [id, key, detail, attempts, throttles, since, created, changed, shard, cursor]
      properties:
        id: {type: string}
        copy: {type: integer, description: Counts from 1 among the reminders of an event with several destinations. Left out for any other.}
        key: {type: string}
        detail: {type: string}
        attempts: {type: integer}
        throttles: {type: integer}
        since: {type: string, format: date-time, description: What its age counts from.}
        created: {type: string, format: date-time}
        changed: {type: string, format: date-time}
        not_before: {type: string, format: date-time}
        business_deadline: {type: string, format: date-time}
        next_attempt_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time, description: "The deadline, else the end of max_age."}
        shard: {type: integer}
        cursor: {type: string, description: Lists what comes after this row.}
    Page:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [count, reminders]
      properties:
        count: {type: integer, description: "Of the whole list, not the page."}
        reminders: {type: array, items: {$ref: "#/components/schemas/Row"}}
        next: {type: string, description: The cursor for the following page. The last has none.}
    Reminder:
      type: object
      allOf: [{$ref: "#/components/schemas/Row"}]
      required: [next, may_have_taken_effect, cancelled, failures, repeats, source, payload_hash, has_payload, timeline]
      properties:
        next: {type: string, description: What happens to it if nobody acts.}
        next_at: {type: string, format: date-time}
        may_have_taken_effect: {type: boolean, description: A call's outcome is still unknown.}
        erased: {type: boolean}
        cancelled: {type: boolean, description: A cancel waits for that outcome.}
        failures: {type: integer}
        repeats: {type: integer}
        provider_message_id: {type: string}
        response: {$ref: "#/components/schemas/Response"}
        lease_owner: {type: string}
        source: {$ref: "#/components/schemas/Source"}
        payload_hash: {type: string}
        has_payload: {type: boolean, description: False once it is erased.}
        payload: {description: Only if asked for.}
        timeline: {type: array, items: {$ref: "#/components/schemas/Entry"}}
    Response:
      description: The receiver's last reply.
      type: object
      required: [status]
      properties:
        status: {type: integer}
        body: {type: string}
    Entry:
      description: One line of a timeline.
      type: object
      required: [at, kind, state]
      properties:
        at: {type: string, format: date-time}
        kind: {type: string, enum: [call, lookup, precheck, cancel, reschedule, reopen, replay, resolve, import, pause, expiry, repeat]}
        state: {type: string, description: The state that it led to.}
        reason: {type: string}
        text: {type: string, description: A call's detail or an operator's note.}
        actor: {type: string}
        status: {type: integer}
        attempt: {type: integer}
        class: {type: string}
        call: {type: integer, description: "Counts every call, where attempt leaves out the throttled."}
        omitted_calls: {type: integer, description: So many just before this entry are not kept.}
        held_seconds: {type: number}
        held_by: {type: string}
        duration_seconds: {type: number}
        recorded: {description: What the destination's record setting kept.}
    Found:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [reminders, cancelled_ahead]
      properties:
        reminders: {type: array, items: {$ref: "#/components/schemas/Reminder"}, description: More than one only if the id was sent under different keys.}
        cancelled_ahead: {type: boolean, description: A cancel for the id is waiting for its reminder.}
    Filter:
      description: Within a list any value matches. Every field that is set must match.
      type: object
      properties:
        state: {type: array, items: {$ref: "#/components/schemas/State"}}
        reason: {type: array, items: {type: string}}
        region: {type: array, items: {type: string}}
        destination: {type: array, items: {type: string}}
        type: {type: array, items: {type: string}}
        no_region: {type: boolean, description: Those that have none.}
        in_window: {type: boolean, description: Leaves out those that wait for their destination's window.}
        ids: {type: array, items: {type: string}, description: "At most 50,000."}
        key: {type: string}
        provider_message_id: {type: string}
        status: {type: array, items: {type: integer}, description: Of the last reply.}
        cause: {type: array, items: {type: string}, description: A cause's id or its text.}
        at_risk: {type: boolean, description: Those that the status counts as such.}
        late: {type: boolean, description: Due for a minute and not settled.}
        deadline_before: {type: string, format: date-time}
        since: {type: string, format: date-time, description: "Inclusive, on time_field."}
        until: {type: string, format: date-time, description: "Exclusive, on time_field."}
        time_field: {$ref: "#/components/schemas/TimeField"}
    Search:
      type: object
      properties:
        filter: {$ref: "#/components/schemas/Filter"}
        cursor: {type: string}
        limit: {type: integer}
    Causes:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [causes, others]
      properties:
        causes: {type: array, items: {$ref: "#/components/schemas/Cause"}, description: The 50 largest of each state.}
        others: {type: object, additionalProperties: {type: integer}, description: "By state, those with other causes."}
        rejected_since: {type: string, format: date-time, description: Set if the error topic is too long to read whole.}
        rejected_problem: {type: string, description: Why the error topic was not read.}
    Cause:
      type: object
      required: [id, state, reason, cause, count, first, last, sample, filter]
      properties:
        id: {type: string}
        state: {type: string, enum: [review, expired, dead_lettered, rejected]}
        reason: {type: string}
        destination: {type: string}
        cause: {type: string, description: "The error code, the masked reply, or a rejection's field and rule."}
        count: {type: integer}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
        sample:
          type: object
          required: [detail, source]
          properties:
            id: {type: string}
            detail: {type: string}
            response: {type: object, properties: {status: {type: integer}, body: {type: string}}}
            source: {$ref: "#/components/schemas/Source"}
        filter: {$ref: "#/components/schemas/Filter", description: "Selects them among reminders, or among rejected records."}
    Rejections:
      type: object
      required: [count, rejections]
      properties:
        count: {type: integer, description: Of all that match.}
        since: {type: string, format: date-time, description: Set if the error topic is too long to read whole.}
        rejections:
          type: array
          items:
            type: object
            required: [reason, detail, cause, at, source]
            properties:
              id: {type: string}
              reason: {type: string}
              detail: {type: string}
              cause: {type: string, description: Its cause's id.}
              at: {type: string, format: date-time}
              source: {$ref: "#/components/schemas/Source"}
    Reloads:
      type: object
      required: [ok, processors]
      properties:
        ok: {type: boolean, description: "Every processor has reloaded, and their digests are the same."}
        processors:
          type: array
          items:
            type: object
            required: [url]
            properties:
              url: {type: string}
              instance: {type: string}
              digest: {type: string, description: Of the shared settings in force.}
              error: {type: string}
              need_restart: {type: array, items: {type: string}}
    Scope:
      description: What is paused, resumed or limited.
      type: object
      properties:
        destination: {type: string}
        region: {type: string}
    Order:
      type: object
      allOf: [{$ref: "#/components/schemas/Scope"}]
      required: [kind]
      properties:
        kind:
          type: string
          description: Only an action can be a stop, or about a managed destination.
          enum: [replay, resolve, cancel, pause, resume, stop, erase, limit, destination.create, destination.replace, destination.delete,
            destination.enable, destination.disable, destination.rotate, destination.test, destination.reseal]
        as: {type: string, enum: [delivered, resend, suppressed], description: For a resolve.}
        new_deadline: {type: string, format: date-time, description: "For a replay, or a resolve as resend. A later deadline stays."}
        rate: {type: number, description: "Reminders a second for a replay, and calls a second for a limit."}
        until: {type: string, format: date-time, description: When a limit ends.}
        clear: {type: boolean, description: "Ends a limit, or without a scope every one."}
        actor: {type: string, description: Who. Required to start an operation. At most 128 bytes.}
        note: {type: string, description: Why. Required to start a resolve. At most 512 bytes.}
    Signature:
      type: object
      required: [actor]
      properties:
        actor: {type: string, description: Who. At most 128 bytes.}
        note: {type: string, description: Why. At most 512 bytes.}
    Request:
      description: An unknown field is refused.
      type: object
      allOf: [{$ref: "#/components/schemas/Order"}]
      properties:
        id: {type: string, description: "One event, with all of its copies. Beside it, a filter may only choose among their destinations."}
        filter: {$ref: "#/components/schemas/Filter"}
        limit: {type: integer, description: Takes only the oldest so many.}
        preview: {type: string, description: "A preview's token. The operation takes exactly its reminders, and sending it again gives the same operation."}
        rate: {type: number, description: "Reminders a second for a replay, and calls a second for a limit."}
        stop_on_failure: {type: [number, "null"], description: "A replay stops when more than this fraction of a wave fails. The default is 0.5, and 1 never stops."}
        stop_on_429: {type: [number, "null"], description: "A replay stops when more than this fraction of a wave is throttled. The default is 0.1, and 1 never stops."}
        rejected: {type: boolean, description: Replays rejected records from the error topic.}
    Preview:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [matched, count, skipped]
      properties:
        matched: {type: integer, description: How many it applies to.}
        count: {type: integer, description: How many of those the limit lets it take.}
        oldest_deadline: {type: string, format: date-time}
        skipped: {$ref: "#/components/schemas/Skipped"}
        caveats: {$ref: "#/components/schemas/Caveats"}
        ids: {type: array, items: {type: string}, description: The first 20 that it would take.}
        preview: {type: string, description: "The token. There is none if the count is zero, or a shard is missing."}
        expires: {type: string, format: date-time}
        copies: {$ref: "#/components/schemas/Copies"}
        warning: {type: string, description: "For a cancel by filter, says that it leaves out a backlog of unread input."}
    Caveats: {type: object, additionalProperties: {type: integer}, description: Counts of reminders by what else there is to know of them.}
    Copies:
      description: The places that still have what an erase takes out of the ledger.
      type: array
      items:
        type: object
        required: [holds, until]
        properties:
          topic: {type: string}
          holds: {type: string}
          until: {type: [string, "null"], format: date-time, description: Null if nothing is known to remove it.}
    Progress:
      description: What the audit log keeps of how an operation ended.
      type: object
      required: [state, delivered, throttled, failed, waiting]
      properties:
        state: {type: string, enum: [running, done, stopped, failed]}
        cause: {type: string, description: "Why it stopped or failed, or what it waits for."}
        ended: {type: string, format: date-time}
        delivered: {type: integer, description: "Replayed, and delivered by the first call."}
        throttled: {type: integer}
        failed: {type: integer}
        waiting: {type: integer, description: "Replayed, and not yet called."}
        counted: {type: string, format: date-time, description: When those four were counted.}
        left_out: {type: integer, description: "Matched at the end, but were not in the preview."}
    Operation:
      description: It runs in the processor that took it or its preview, and stops if that one does.
      type: object
      required: [id, request, state, started, total, applied, skipped, delivered, throttled, failed, waiting]
      properties:
        id: {type: string}
        request: {$ref: "#/components/schemas/Request"}
        started: {type: string, format: date-time}
        state: {type: string, enum: [running, done, stopped, failed]}
        cause: {type: string, description: "Why it stopped or failed, or what it waits for."}
        ended: {type: string, format: date-time}
        delivered: {type: integer, description: "Replayed, and delivered by the first call."}
        throttled: {type: integer}
        failed: {type: integer}
        waiting: {type: integer, description: "Replayed, and not yet called."}
        counted: {type: string, format: date-time, description: When those four were counted.}
        left_out: {type: integer, description: "Matched at the end, but were not in the preview."}
        total: {type: integer, description: "The cohort's size, fixed before anything is changed. Zero while a large one is being selected."}
        applied: {type: integer}
        skipped: {$ref: "#/components/schemas/Skipped"}
        caveats: {$ref: "#/components/schemas/Caveats"}
        copies: {$ref: "#/components/schemas/Copies"}
        warning: {type: string, description: As in a preview.}
        missed: {type: integer, description: Those that it ended without getting to.}
        result: {type: string, enum: [complete, partial, nothing], description: Set once it has ended. Only complete is a success.}
        summary: {type: string}
    Operations:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [operations]
      properties:
        operations: {type: array, items: {$ref: "#/components/schemas/Operation"}}
    Action:
      description: The lasting record of an operation.
      type: object
      allOf: [{$ref: "#/components/schemas/Order"}]
      required: [operation, at, applied, skipped]
      properties:
        operation: {type: string}
        at: {type: string, format: date-time}
        selection: {type: string, description: "The id or the filter, as text, or the operation that was stopped."}
        applied: {type: integer}
        skipped: {$ref: "#/components/schemas/Skipped"}
        caveats: {$ref: "#/components/schemas/Caveats"}
        plan:
          description: What an operation on reminders set out to do.
          type: object
          properties: {total: {type: integer}, limit: {type: integer}, rejected: {type: boolean}, previewed: {type: boolean}}
        progress: {$ref: "#/components/schemas/Progress"}
    Actions:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [actions]
      properties:
        actions: {type: array, items: {$ref: "#/components/schemas/Action"}}
    Status:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [at, topic, verdict, cause, findings, deadlines_at_risk, drain_seconds, groups, lanes, destinations, regions, allowed_rate, pauses, shards, processors]
      properties:
        at: {type: string, format: date-time}
        topic: {type: string}
        verdict: {$ref: "#/components/schemas/Verdict"}
        cause: {type: string}
        dry_run: {type: boolean, description: "It is on in some processor, so nothing is sent."}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        deadlines_at_risk: {type: integer}
        drain_seconds: {type: [number, "null"], description: "Over all lanes. Null if one will not drain."}
        rejected:
          description: Records that were refused in the last hour.
          type: object
          required: [count, since, in_a_row]
          properties:
            count: {type: integer}
            since: {type: string, format: date-time}
            latest: {type: string, format: date-time}
            cause: {type: string, description: Of the latest.}
            in_a_row: {type: integer, description: Those that no good event has followed in their partitions.}
        limits: {type: array, items: {$ref: "#/components/schemas/Override"}}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        lanes: {type: array, items: {$ref: "#/components/schemas/Lane"}}
        destinations: {type: array, items: {$ref: "#/components/schemas/Limit"}}
        regions: {type: array, items: {$ref: "#/components/schemas/Limit"}}
        allowed_rate: {type: number, description: The top-level limit in calls a second. Zero is none.}
        pauses: {type: array, items: {$ref: "#/components/schemas/Pause"}}
        shards: {type: array, items: {$ref: "#/components/schemas/Shard"}}
        processors: {type: array, items: {$ref: "#/components/schemas/Processor"}}
        managed_destinations: {$ref: "#/components/schemas/Census"}
        format_level: {type: integer, description: The format level that the ledger is written at. A build that cannot read it does not start.}
    Finding:
      type: object
      required: [verdict, text]
      properties:
        verdict: {$ref: "#/components/schemas/Verdict"}
        kind: {type: string, description: A word for programs. More may be added.}
        text: {type: string, description: The cause and the fix.}
        filter: {$ref: "#/components/schemas/Filter"}
        rejected: {type: boolean, description: The filter is for rejected records.}
    Group:
      type: object
      allOf: [{$ref: "#/components/schemas/Labels"}]
      required: [count, oldest]
      properties:
        count: {type: integer}
        oldest: {type: string, format: date-time}
    Lane:
      description: A destination's work in one region.
      type: object
      required: [destination, region, due, rate, in_flight, degraded, deadlines_at_risk, drain_seconds]
      properties:
        destination: {type: string}
        region: {type: string}
        condition: {type: string, enum: [failing, stalled, throttled, retrying, paused, limited, sending, idle]}
        pending: {type: integer, description: Due and not settled.}
        oldest: {type: string, format: date-time}
        due: {type: integer, description: Of those pending. They could be called now but for held_by.}
        retrying: {type: integer, description: Of those pending. They wait for a retry or a lookup.}
        stalled_seconds: {type: number, description: How long due work has stood still that no limit holds. Zero for the first 15.}
        last_failure: {type: string}
        outside_window: {type: integer, description: "Those that wait for their window, and so are not pending."}
        unready: {type: string, description: "What a processor lacks to make its calls, such as a token, and the fix."}
        failures_in_a_row: {type: integer, description: Calls and prechecks since the last clear answer.}
        waiting_for_key: {type: integer}
        key_held_by:
          description: A review, or a reminder that keeps failing, behind which others have waited for their key.
          type: object
          properties:
            id: {type: string}
            key: {type: string}
            review: {type: boolean}
            seconds: {type: number}
        held_by: {type: string}
        rate: {type: number, description: "Calls a second, lately."}
        in_flight: {type: integer}
        degraded: {type: boolean}
        deadlines_at_risk: {type: integer}
        drain_seconds: {type: [number, "null"], description: "Null if there is work and it is not moving, or comes faster than it goes."}
    Limit:
      type: object
      required: [name, allowed_rate]
      properties:
        name: {type: string}
        allowed_rate: {type: number, description: Calls a second. Zero is none.}
        managed: {type: boolean, description: It is a managed destination. Those are listed only while they have a lane.}
    Pause:
      type: object
      allOf: [{$ref: "#/components/schemas/Scope"}]
      required: [actor, note, at]
      properties:
        actor: {type: string}
        note: {type: string}
        at: {type: string, format: date-time}
    Override:
      description: A rate that an operator has put in place of the configured one.
      type: object
      allOf: [{$ref: "#/components/schemas/Pause"}]
      required: [allowed_rate]
      properties:
        allowed_rate: {type: number}
        until: {type: string, format: date-time}
    Shard:
      type: object
      required: [number, owner, phase, restore_remaining, input_lag]
      properties:
        number: {type: integer}
        owner: {type: string, description: A processor's instance.}
        phase: {type: string, enum: [restoring, catching_up, serving, draining, set_aside, unowned]}
        waiting: {type: string}
        restore_remaining: {type: integer}
        input_lag: {type: integer}
        forwards: {type: boolean, description: "It is a partition that was added later, and holds no reminders."}
        needs_schema: {type: string, description: Why the schema registry keeps its input waiting.}
        ticket_late_seconds: {type: number, description: How long a retry has been due without its ticket. Left out for the first 15.}
        unread:
          description: Committed records that it is slow to read.
          type: object
          properties:
            topic: {type: string}
            offset: {type: integer}
            waited_seconds: {type: number}
            stalled_seconds: {type: number}
            open_transaction: {type: boolean}
    Processor:
      type: object
      required: [instance, url, version, clock_offset_seconds, disk_free_bytes, disk_total_bytes, problems, notices]
      properties:
        instance: {type: string}
        url: {type: string}
        version: {type: string}
        max_format_level: {type: integer, description: The highest format level that it announces. The ledger's rises to the lowest of these.}
        clock_offset_seconds: {type: number}
        disk_free_bytes: {type: integer}
        disk_total_bytes: {type: integer}
        problems: {type: array, items: {type: string}, description: Wrong now.}
        notices: {type: array, items: {type: string}, description: Went wrong since it started.}
        standbys: {type: array, items: {$ref: "#/components/schemas/Standby"}, description: Its copies of other processors' shards.}
        disk_short: {type: boolean, description: "Its disk is short of space, so standbys give way."}
        blind: {type: string, description: Why it cannot tell whether its input waits.}
        dry_run: {type: boolean}
        encryption_keys: {type: array, items: {type: string}, description: "The ids of those that it has, in order."}
        skipped_records: {type: integer, description: "The records for which mapping.when was false, since it started."}
        failed_rules:
          type: array
          description: The rules that it could not evaluate on some reply in the last 15 minutes. The cause and the id are of the latest.
          items:
            type: object
            required: [destination, rule, cause, count, id, latest]
            properties:
              destination: {type: string}
              rule: {type: string}
              cause: {type: string}
              count: {type: integer}
              id: {type: string}
              latest: {type: string, format: date-time}
        settings:
          type: object
          properties:
            digest: {type: string, description: Of those that all processors must share.}
            parts: {type: object, additionalProperties: {type: string}, description: A digest for each of them.}
            age_seconds: {type: number}
            reload_error: {type: string}
            need_restart: {type: array, items: {type: string}}
    Standby:
      type: object
      required: [shard, state, behind]
      properties:
        shard: {type: integer}
        state: {type: string, enum: [warm, building, waiting, stalled]}
        behind: {type: integer, description: Changelog offsets.}
        detail: {type: string}
    History:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}]
      required: [samples]
      properties:
        samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}
    Sample:
      description: Waiting and review are levels. The rest count since the sample before.
      type: object
      required: [at, waiting, review, calls, throttled, delivered, failed]
      properties:
        at: {type: string, format: date-time}
        waiting: {type: integer}
        review: {type: integer}
        calls: {type: integer}
        throttled: {type: integer}
        delivered: {type: integer}
        failed: {type: integer}
    Data:
      description: A managed destination's settings, over destination_defaults. All of it is plain text. An unknown field is refused, and so is a body over 8 KiB.
      type: object
      required: [url]
      properties:
        url: {type: string, description: "In an answer, its user info and its query are ***. Sent back like that, they stay, unless the scheme or the host changes."}
        headers: {type: object, additionalProperties: {type: string}, description: "In an answer each value is ***. Sent back like that, it stays, unless the scheme or the host changes."}
        signing_secrets: {type: array, maxItems: 8, writeOnly: true, items: {type: string}, description: "Each is whsec_ and base64. Without any, a new destination gets one."}
        rate: {type: string, examples: [5/s]}
        burst: {type: [string, integer]}
        concurrency: {type: [string, integer]}
        timeout: {type: string, examples: [10s], description: "At most a minute, or the default's."}
        window:
          type: object
          properties:
            from: {type: string, examples: ["08:00"]}
            until: {type: string}
            days: {type: array, items: {type: string}}
            timezone: {type: string, description: An IANA name.}
    Destination:
      type: object
      required: [name, state, created, changed, signing_secret_count, recent_calls]
      properties:
        name: {type: string}
        state: {type: string, enum: [enabled, disabled]}
        settings: {$ref: "#/components/schemas/Data"}
        fault: {type: string, description: "Why it cannot be called, and the fix. If it cannot be opened, there are no settings."}
        created: {type: string, format: date-time}
        changed: {type: string, format: date-time}
        signing_secret_count: {type: integer, description: How many sign its calls.}
        old_secrets_end: {type: string, format: date-time, description: When those that were rotated out stop signing.}
        failing_since: {type: string, format: date-time, description: Every call has failed since then.}
        disabled:
          type: object
          required: [at, actor, automatic]
          properties:
            at: {type: string, format: date-time}
            actor: {type: string}
            note: {type: string}
            automatic: {type: boolean, description: disable_when or disable_after did it.}
        recent_calls:
          description: Up to 10 that the running processors have made, newest first. A list has the last one, and the answer to a change has none.
          type: array
          items:
            type: object
            required: [id, at, class, duration_seconds]
            properties:
              id: {type: string}
              at: {type: string, format: date-time}
              class: {type: string, enum: [delivered, temporary, throttled, unknown, permanent]}
              status: {type: integer}
              detail: {type: string}
              duration_seconds: {type: number}
    Census:
      description: All managed destinations, whatever was asked for.
      type: object
      required: [total, disabled, failing, sealed_with]
      properties:
        total: {type: integer}
        disabled: {type: integer}
        failing: {type: integer}
        sealed_with: {type: object, additionalProperties: {type: integer}, description: Counts by the id of their encryption key.}
    Destinations:
      type: object
      allOf: [{$ref: "#/components/schemas/Census"}]
      required: [destinations]
      properties:
        destinations: {type: array, items: {$ref: "#/components/schemas/Destination"}}
        next: {type: string, description: The cursor of the next page. The last has none.}
    DestinationFound:
      type: object
      allOf: [{$ref: "#/components/schemas/Coverage"}, {$ref: "#/components/schemas/Destination"}]
      required: [waiting, waiting_ids, dead]
      properties:
        waiting: {type: integer, description: Reminders that a deletion would suppress.}
        waiting_ids: {type: array, items: {type: string}, description: The first 20 of them.}
        dead: {type: integer, description: Dead letters and expired reminders.}
        preview: {type: string, description: For a deletion. There is none if a shard is missing.}
    DestinationChanged:
      type: object
      allOf: [{$ref: "#/components/schemas/Destination"}]
      required: [result]
      properties:
        result: {type: string, enum: [created, changed, unchanged]}
        signing_secret: {type: string, description: One that this change has made. No other answer has it.}
    DestinationDeleted:
      type: object
      required: [name, waiting]
      properties:
        name: {type: string}
        waiting: {type: integer, description: How many reminders it suppresses.}
        late: {type: integer, description: "How many more came while it was being made, and so were in no preview. They are suppressed too."}
        operation: {type: string, description: The cancel of those that were not due.}
        warning: {type: string, description: Why that could not start.}
    By:
      description: In place of the parameters of these names.
      type: object
      properties:
        actor: {type: string}
        note: {type: string}
    Rotation:
      type: object
      allOf: [{$ref: "#/components/schemas/By"}]
      properties:
        overlap: {type: string, default: 24h, description: From 0s to 30d.}
    Test:
      type: object
      allOf: [{$ref: "#/components/schemas/By"}]
      properties:
        type: {type: string, default: destination.test}
        region: {type: string, description: "Where events need one, the first by name."}
        payload: {description: "By default, an object whose destination is the name."}
    Tested:
      type: object
      required: [id]
      properties:
        id: {type: string}
    Resealed:
      type: object
      required: [key, resealed, left]
      properties:
        key: {type: string, description: The first key's id.}
        resealed: {type: integer}
        left: {type: integer, description: How many still need another key.}
