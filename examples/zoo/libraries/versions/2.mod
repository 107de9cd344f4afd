module github.com/settlesim/settle/examples/zoo/libraries

go 1.27.0

require (
	github.com/alitto/pond/v2 v2.3.4
	github.com/panjf2000/ants/v2 v2.4.4
	github.com/settlesim/settle v0.0.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sync v0.25.0
)

require (
	github.com/anishathalye/porcupine v1.3.1 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	pgregory.net/rapid v1.3.0 // indirect
)

replace github.com/settlesim/settle => ../../..

// Settle asks for a later version, which a plain requirement could not lower.
replace golang.org/x/sync => golang.org/x/sync v0.7.0

tool github.com/settlesim/settle/cmd/settle
