version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - wastedassign
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T"
        - name: error-naming
        - name: indent-error-flow
        - name: var-naming
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
