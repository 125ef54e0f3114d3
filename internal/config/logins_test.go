package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestErrorsOfLoginsAndTheRegistry(t *testing.T) {
	const endpoint, registry = "mechanism: oauthbearer, token_url: 'https://login.invalid', client_id: a", "schema_registry: {url: 'https://registry.invalid', "
	for _, c := range []struct{ settings, key, says string }{
		{"kafka: {sasl: {mechanism: OAUTHBEARER}}", "kafka.sasl.token_url", "or else token_file"},
		{"kafka: {sasl: {mechanism: OAUTHBEARER, token_url: login.invalid, client_id: a}}", "kafka.sasl.token_url", "not a URL"},
		{"kafka: {sasl: {mechanism: OAUTHBEARER, token_url: 'https://login.invalid'}}", "kafka.sasl.client_id", "missing"},
		{"kafka: {sasl: {" + endpoint + ", token_file: token}}", "kafka.sasl.token_file", "keep one of the two"},
		{"kafka: {sasl: {" + endpoint + ", extensions: {logical_cluster: a}}}", "kafka.sasl.extensions.logical_cluster", "a name is letters"},
		{"kafka: {sasl: {" + endpoint + ", password: a}}", "kafka.sasl.password", "not used by OAUTHBEARER"},
		{"kafka: {sasl: {mechanism: AWS_MSK_IAM, username: a}}", "kafka.sasl.username", "not used by AWS_MSK_IAM"},
		{"kafka: {sasl: {mechanism: PLAIN, username: a, password: b, token_file: c}}", "kafka.sasl.token_file", "not used by PLAIN"},
		{"schema_registry: {username: a}", "schema_registry.url", "missing"},
		{"schema_registry: {url: 'registry:8081'}", "schema_registry.url", "not a URL"},
		{"schema_registry: {url: 'http://a.invalid:1,http://b.invalid:1'}", "schema_registry.url", "give one"},
		{"schema_registry: {url: 'https://me:hunter2@registry.invalid'}", "schema_registry.url", "as username and password"},
		{registry + "password: hunter2}", "schema_registry.username", "missing"},
		{registry + "username: a, auth: {bearer_file: b}}", "schema_registry.auth", "keep one login"},
		{registry + "auth: {oauth2: {token_url: 'https://login.invalid'}}}", "schema_registry.auth.oauth2.client_id", "missing"},
		{registry + "headers: {'a b': c}}", `schema_registry.headers.`, "not a valid header"},
		{registry + "keys: perhaps}", "schema_registry.keys", "true"},
	} {
		_, err := Parse("duebell.yaml", []byte(oneDestination+c.settings))
		if assert.ErrorContains(t, err, "duebell.yaml:4: "+c.key, c.settings) {
			assert.ErrorContains(t, err, c.says)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestTheRouterNeedsNoSecretOfTheRegistry(t *testing.T) {
	path := writeFile(t, t.TempDir(), "duebell.yaml", oneDestination+`schema_registry: {url: "${NOT_SET}", username: "${NOT_SET}", password: "${NOT_SET}"}`)
	c, err := LoadWithoutSecrets(path)
	if assert.NoError(t, err) {
		assert.Nil(t, c.Registry)
	}
	_, err = Load(path)
	assert.ErrorContains(t, err, "NOT_SET")
}
