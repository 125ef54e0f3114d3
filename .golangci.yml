version: "2"

run:
  build-tags: [mutants, redpanda, scale, upgrade]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(admission|contract|delay|delivery|dispatch|engine|forecast|intake|ledger|ownership|placement|rule|transcode|units|wire)/
      - linters: [forbidigo, unparam]
        path: _test\.go$

  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: this package has no clock; pass the time in

    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration

    # Imports point down this table only:
    #
    #   cmd/*
    #   backup, cli, dev, eventfile, service, trial
    #   api, console
    #   fleet
    #   processor, router                   neither imports the other
    #   engine, inspect
    #   intake, ledger                      neither imports the other
    #   dispatch, ownership
    #   config, managed, telemetry, tracing
    #   statestore, query
    #   stream, topics
    #   destination
    #   credential, journal, registry, sender, setting
    #   admission
    #   delivery, units
    #   charset, contract, delay, forecast, placement, rule, transcode, wire
    #
    # Each rule closes one row to every package but those that its "!" line
    # names, so a package that is not listed sits in the bottom row. Tests may
    # import anything.
    depguard:
      rules:
        test-support:
          files: ["**/internal/**", "**/cmd/{processor,retry-router,duebell,daemon}/**", "!$test"]
          deny:
            - {pkg: github.com/duebell/duebell/test, desc: only tests may import test support}
        cmd-row:
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: github.com/duebell/duebell/cmd, desc: &up imports point down the table in .golangci.yml}
        cli-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/backup, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/cli, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/dev, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/eventfile, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/service, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/trial, desc: *up}
        api-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/api, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/console, desc: *up}
        fleet-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/fleet, desc: *up}
        processor-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/processor, desc: *up}
        router-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,router}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/router, desc: *up}
        engine-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/engine, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/inspect, desc: *up}
        intake-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/intake, desc: *up}
        ledger-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,ledger}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/ledger, desc: *up}
        dispatch-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/dispatch, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/ownership, desc: *up}
        config-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/config, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/managed, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/telemetry, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/tracing, desc: *up}
        statestore-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing,statestore,query}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/statestore, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/query, desc: *up}
        stream-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing,statestore,query,stream,topics}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/stream, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/topics, desc: *up}
        destination-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing,statestore,query,stream,topics,destination}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/destination, desc: *up}
        sender-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing,statestore,query,stream,topics,destination,credential,journal,registry,sender,setting}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/journal, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/sender, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/setting, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/credential, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/registry, desc: *up}
        admission-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing,statestore,query,stream,topics,destination,credential,journal,registry,sender,setting,admission}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/admission, desc: *up}
        delivery-row:
          files: ["**/internal/**", "!$test", "!**/internal/{backup,cli,dev,eventfile,service,trial,api,console,fleet,processor,router,engine,inspect,intake,ledger,dispatch,ownership,config,managed,telemetry,tracing,statestore,query,stream,topics,destination,credential,journal,registry,sender,setting,admission,delivery,units}/**"]
          deny:
            - {pkg: github.com/duebell/duebell/internal/delivery, desc: *up}
            - {pkg: github.com/duebell/duebell/internal/units, desc: *up}
        ledger:
          files: ["**/internal/ledger/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: &shard a ledger knows only its own shard}
            - {pkg: github.com/duebell/duebell/internal/sender, desc: *shard}
            - {pkg: github.com/duebell/duebell/internal/config, desc: *shard}
            - {pkg: github.com/duebell/duebell/internal/telemetry, desc: *shard}
        dispatch:
          files: ["**/internal/{dispatch,ownership}/**", "!$test"]
          deny:
            - {pkg: github.com/twmb/franz-go, desc: &neither it knows neither the broker nor the store}
            - {pkg: github.com/duebell/duebell/internal/statestore, desc: *neither}
        pebble:
          files: ["!$test", "!**/internal/statestore/**"]
          deny:
            - {pkg: github.com/cockroachdb/pebble, desc: only statestore imports Pebble}
        pure:
          files: ["**/internal/{admission,contract,delay,delivery,forecast,ownership,placement,rule,transcode,units,wire}/**", "!$test"]
          list-mode: lax
          allow: [net/mail, net/netip, net/url]
          deny:
            - {pkg: os, desc: &io pure packages do no I/O}
            - {pkg: net, desc: *io}
            - {pkg: syscall, desc: *io}
            - {pkg: github.com/twmb/franz-go, desc: *io}
            - {pkg: math/rand, desc: &random pure packages have their randomness passed in}
            - {pkg: crypto/rand, desc: *random}
