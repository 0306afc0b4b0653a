version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, intrange, misspell, nilerr, nilnil, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      locale: UK
      ignore-rules: [analyze, authorization, color, normalize, normalized, humanize, license, serialize, unauthorized]
    staticcheck:
      dot-import-whitelist: [github.com/mmcloughlin/avo/build, github.com/mmcloughlin/avo/operand]
    # Imports run one way: cmd → daemon → ingest, state, hub, learn; hub → learn → kernels → native.
    depguard:
      rules:
        native:
          files: ["**/native/**", "!$test"]
          deny:
            - {pkg: labeltide, desc: native is the bottom layer}
        only-native-binds:
          files: ["$all", "!**/native/**"]
          deny:
            - {pkg: github.com/ebitengine/purego, desc: bindings belong in native}
        kernels:
          files: ["**/kernels/**"]
          list-mode: lax
          allow: [labeltide/native, labeltide/kernels]
          deny:
            - {pkg: labeltide, desc: kernels imports only native}
        server:
          files: ["**/daemon/feed/server/**"]
          deny:
            - {pkg: labeltide/daemon/feed/learner, desc: a server and a learner share only the handoff}
        learner:
          files: ["**/daemon/feed/learner/**"]
          deny:
            - {pkg: labeltide/daemon/feed/server, desc: a server and a learner share only the handoff}
        around-a-feed:
          files: ["**/daemon/api/**", "**/daemon/client/**", "**/daemon/dashboard/**", "**/daemon/offline/**", "**/daemon/models/**"]
          deny:
            - {pkg: labeltide/daemon/feed, desc: these see a feed only through an interface}
        hub:
          files: ["**/hub/**", "!$test"]
          deny:
            - {pkg: labeltide/daemon, desc: imports run one way}
            - {pkg: labeltide/ingest, desc: imports run one way}
            - {pkg: labeltide/state, desc: imports run one way}
        learn:
          files: ["**/learn/**"]
          deny:
            - {pkg: labeltide/daemon, desc: learn knows nothing of its callers}
            - {pkg: labeltide/ingest, desc: learn knows nothing of its callers}
            - {pkg: labeltide/hub, desc: learn knows nothing of its callers}
            - {pkg: labeltide/state, desc: learn knows nothing of its callers}
        pure:
          files: ["**/learn/**", "!$test"]
          deny:
            - {pkg: os, desc: "learn uses no network, disk or clock"}
            - {pkg: net, desc: "learn uses no network, disk or clock"}
            - {pkg: time, desc: "learn uses no network, disk or clock"}
        ingest-and-state:
          files: ["**/ingest/**", "**/state/**"]
          deny:
            - {pkg: labeltide/daemon, desc: imports run one way}
            - {pkg: labeltide/learn, desc: ingest and state know nothing of models}
            - {pkg: labeltide/hub, desc: ingest and state know nothing of models}
            - {pkg: labeltide/kernels, desc: ingest and state know nothing of models}
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: kernels/gen/ # avo is meant to read like assembly
        text: dot-imports
      - path: learn/method/ # the constructors in a table share its signature
        text: new\w+ - result 1 \(error\) is always nil
      - path: _test\.go # they send slips on purpose
        linters: [misspell]
        text: positve|reveiws|Distill

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [labeltide]
