//go:build scale

package e2e

import "testing"

func TestTenThousandSignUps(t *testing.T) { signUps(t, 10_000) }
