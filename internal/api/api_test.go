package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/duebell/duebell/internal/config"
	"github.com/duebell/duebell/internal/delivery"
	"github.com/duebell/duebell/internal/query"
)

type schema struct {
	Ref        string   `yaml:"$ref"`
	AllOf      []schema `yaml:"allOf"`
	Properties map[string]schema
	Items      *schema
	Enum       []string
}

type description struct {
	Paths map[string]map[string]struct {
		Security  []map[string]any
		Responses map[string]any
	}
	Components struct{ Schemas map[string]schema }
}

func described(t *testing.T) (d description) {
	t.Helper()
	if err := yaml.Unmarshal(openAPI, &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDescribedOperationsAreTheRoutes(t *testing.T) {
	var documented, served []string
	for route, operations := range described(t).Paths {
		for method, op := range operations {
			success := slices.Min(slices.Collect(maps.Keys(op.Responses)))
			documented = append(documented, fmt.Sprintf("%s %s %s operate=%v", strings.ToUpper(method), route, success, op.Security != nil))
		}
	}
	for _, r := range (server{}).routes() {
		if !strings.Contains(r.pattern, " /internal/") {
			served = append(served, fmt.Sprintf("%s %d operate=%v", strings.ReplaceAll(r.pattern, "...", ""), r.status, r.need == Operator))
		}
	}
	slices.Sort(documented)
	slices.Sort(served)
	if !slices.Equal(documented, served) {
		t.Errorf("described:\n%s\nserved:\n%s", strings.Join(documented, "\n"), strings.Join(served, "\n"))
	}
}

// The end-to-end tests validate real answers. This covers the fields that those leave out.
func TestDescribedFieldsAreThoseOfTheTypes(t *testing.T) {
	d := described(t)
	for _, value := range []any{
		query.Status{}, query.History{}, query.Page{}, query.Found{}, query.Accepted{}, query.Preview{}, query.Operations{}, query.Actions{},
		query.Signature{}, Problem{}, query.Search{}, query.Causes{}, query.Rejections{}, query.Reloads{},
		query.Destinations{}, query.DestinationFound{}, query.DestinationChanged{}, query.DestinationDeleted{}, query.Rotation{}, query.Test{}, query.Tested{}, query.Resealed{},
	} {
		d.compare(t, reflect.TypeOf(value), schema{Ref: reflect.TypeOf(value).Name()})
	}
	for name, want := range map[string][]string{"State": delivery.StateNames(), "TimeField": query.TimeFields} {
		if got := d.Components.Schemas[name].Enum; !slices.Equal(got, want) {
			t.Errorf("%s is described as %q, want %q", name, got, want)
		}
	}
}

func (d description) properties(s schema) map[string]schema {
	if s.Ref != "" {
		return d.properties(d.Components.Schemas[path.Base(s.Ref)])
	}
	all := map[string]schema{}
	for _, part := range s.AllOf {
		maps.Copy(all, d.properties(part))
	}
	maps.Copy(all, s.Properties)
	return all
}

func (d description) compare(t *testing.T, typ reflect.Type, s schema) {
	switch {
	case typ.Kind() == reflect.Pointer:
		d.compare(t, typ.Elem(), s)
	case typ.Kind() == reflect.Slice && s.Items != nil:
		d.compare(t, typ.Elem(), *s.Items)
	case typ.Kind() == reflect.Struct:
		left := d.properties(s)
		for _, field := range reflect.VisibleFields(typ) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property, ok := left[name]; ok {
				d.compare(t, field.Type, property)
				delete(left, name)
			} else if name != "" && name != "-" {
				t.Errorf("openapi.yaml lacks the field %s of %s", name, typ)
			}
		}
		for name := range left {
			t.Errorf("%s has no field %s", typ, name)
		}
	}
}

func TestWhatNoRouteTakesIsAProblem(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("GET /", http.NotFoundHandler())
	Register(mux, nil, NewAccess(config.Tokens{}, ""))
	for request, want := range map[string]string{
		"GET /v1/":                  "404 not_found ",
		"POST /v1/reminder":         "404 not_found ",
		"GET /v1/status/":           "404 not_found ",
		"POST /v1/status":           "405 method_not_allowed GET, HEAD",
		"PUT /v1/reminders":         "405 method_not_allowed GET, HEAD, POST",
		"DELETE /v1/reminders/rent": "405 method_not_allowed GET, HEAD",
		"GET /v1/operations/x/stop": "405 method_not_allowed POST",
		"OPTIONS /v1/previews":      "405 method_not_allowed POST",
	} {
		method, target, _ := strings.Cut(request, " ")
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(method, "http://localhost"+target, nil))
		var problem Problem
		err := json.Unmarshal(w.Body.Bytes(), &problem)
		if got := fmt.Sprint(w.Code, " ", problem.Error, " ", w.Header().Get("Allow")); err != nil || got != want || problem.Detail == "" {
			t.Errorf("%s answered %q with %s, want %q", request, got, w.Body, want)
		}
	}
}
