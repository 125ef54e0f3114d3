package eventfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestATableOfDestinations(t *testing.T) {
	read := func(text string) (got []string) {
		for row, err := range Rows(strings.NewReader(text), Options{Form: Destinations, MaxBytes: 1000}) {
			switch {
			case err != nil:
				got = append(got, err.Error())
			case row.Err != nil:
				got = append(got, row.Err.Error())
			default:
				got = append(got, string(row.Value))
			}
		}
		return got
	}
	assert.Equal(t, []string{
		`{"headers":{"X-Key":"k"},"name":"a","signing_secrets":["s","t"],"url":"u","window":{"days":["mon","tue"]}}`,
		`name: "1.2E+15" ` + errRounded.Error(),
	}, read("Name;URL;Signing Secrets;Headers.X-Key;WINDOW.DAYS\r\na;u;s, t;k;mon,tue\r\n1.2E+15;u;;;\r\n"))
	assert.Equal(t, []string{`{"headers":{"A":"b"},"name":"a"}`}, read("name,headers\na,\"{\"\"A\"\": \"\"b\"\"}\"\n"))
	assert.NotContains(t, read("acme,u,whsec_hunter2\n")[0], "hunter2")
	assert.Equal(t, []string{"line 1: the header has no name column; every destination needs one"}, read("url,rate\nu,1/s\n"))
	assert.Equal(t, []string{`line 1: column "plan": unknown; a column that is no setting must be removed`}, read("name,url,plan\n"))
}
