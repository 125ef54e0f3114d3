package dev

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"testing"
)

// A connection made before Run is reset if its port is closed and bound again.
func TestPortsAreNeverLetGoBetweenOpenAndRun(t *testing.T) {
	stack, err := Open(t.Context(), Options{Dir: filepath.Join(t.TempDir(), DefaultDir), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer stack.Close()
	var early []net.Conn
	for _, addr := range []string{stack.Config.Listen, stack.Config.RouterListen} {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: "+addr+"\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		early = append(early, conn)
	}
	answered := 0
	err = stack.Run(t.Context(), func(context.Context) error {
		for _, conn := range early {
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				return err
			}
			reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				answered++
			}
		}
		return nil
	})
	if err != nil || answered != len(early) {
		t.Errorf("%d of %d early requests were answered: %v", answered, len(early), err)
	}
}
