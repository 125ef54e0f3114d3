package config

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The library reads YAML 1.1. What a settings file may hold and it would refuse
// or misread, mostly YAML 1.2 and JSON, is hidden from it as letters and digits,
// and is revealed again in each value.
var (
	troublesome = regexp.MustCompile(strings.Join([]string{
		// These only keep the patterns below from matching inside them.
		`\\\\|!!|(?m:^[ -]*\? )`,
		// Plain values between braces: {url: /a?b=c, listen: :8080}.
		`\?|: :`,
		// Plain values, such as generated passwords, that start with one of % , ] }.
		` %|(?m:^ *[\w-]+: +)[,\]}][^\s"'\\,\]}]`,
		// A tab that starts the text of a block.
		`: [|>][+-]?\n +\t`,
		// It drops a lone !, and reports an unknown alias without its place.
		`[!*]`,
		// JSON's escapes.
		`\\/|(\\u[dD][89a-fA-F]\w\w){2}`,
		// Anchors such as &sms.slow.
		`&[\pL\pN_./+@$-]+(:[\pL\pN_./+@$-]+)*`,
		// Characters that it refuses or takes for line ends, even in a comment.
		`[\x01-\x08\x0b-\x1f\x7f-\x9f\x{2028}\x{2029}]`,
		// Text that would pass for hidden.
		`Zq`,
	}, "|"))
	staysVisible = regexp.MustCompile(`^(\\\\|!!|[ -]*\? |: [|>][+-]?\n +|: |&| *[\w-]+: +| )`)
	hidden       = regexp.MustCompile(`Zq([0-9a-f]{2})+_`)

	// YAML 1.2 allows tabs on an empty line, before a comment or a brace, and after a dash.
	looseSpace = regexp.MustCompile(`(?m)^[ \t]+([#{]|$)|^ *-[ \t]+`)
	directive  = regexp.MustCompile(`^((\s*#.*\n)*\s*)%`)
)

func hide(text string) string {
	text = directive.ReplaceAllString(text, "$1#")
	text = troublesome.ReplaceAllStringFunc(text, func(match string) string {
		visible := staysVisible.FindString(match)
		if visible == match {
			return match
		}
		return visible + "Zq" + hex.EncodeToString([]byte(match[len(visible):])) + "_"
	})
	if !strings.Contains(text, "\t") {
		return text
	}
	// Where the library takes such tabs, they are part of a block's text.
	if _, err := documents(text); err != nil {
		text = looseSpace.ReplaceAllStringFunc(text, strings.NewReplacer("\t", " ").Replace)
	}
	return text
}

func reveal(text string, style yaml.Style) string {
	if !strings.Contains(text, "Zq") {
		return text
	}
	return hidden.ReplaceAllStringFunc(text, func(match string) string {
		raw, _ := hex.DecodeString(match[len("Zq") : len(match)-len("_")]) // the pattern allows only pairs of digits
		part := string(raw)
		if raw[0] == '\\' && style&yaml.DoubleQuotedStyle != 0 {
			_ = json.Unmarshal([]byte(`"`+part+`"`), &part) // a broken escape stays as written
		}
		return part
	})
}

// documents returns the root of each document that is not empty.
func documents(text string) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isBlank(root) {
			roots = append(roots, root)
		}
	}
}

// Text copied from a web page has these, and nobody can see them.
const (
	noBreakSpace = "\u00A0"
	retypeSpace  = "the line has a no-break space, which YAML does not take for a space: retype it"
)

var (
	libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	hasKey        = regexp.MustCompile(`:\s|^\s*[^\w\s]`)
	noSetting     = regexp.MustCompile(`^\s*(#|$)`)
)

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// explainSyntax says where and why text cannot be parsed. The library's messages
// quote nothing from the file, but name the line where the enclosing block
// starts. So the line is found as the first with which the text fails that way.
func explainSyntax(text string, err error) (number int, problem string) {
	lines := slices.Collect(strings.Lines(text))
	failure := func(count int) error {
		// The library takes a block that starts on the first line to have no place.
		_, err := documents("\n" + strings.Join(lines[:count], ""))
		return err
	}
	whole := fmt.Sprint(failure(len(lines)))
	at := sort.Search(len(lines)-1, func(i int) bool { return fmt.Sprint(failure(i+1)) == whole })
	// A line without a colon and a space is taken for the start of a long key.
	before := at - 1
	for before >= 0 && noSetting.MatchString(lines[before]) {
		before--
	}
	if before >= 0 && !hasKey.MatchString(lines[before]) && indentOf(lines[before]) <= indentOf(lines[at]) {
		at = before
	}

	fix := "check the indentation, put a space after a key's colon, and quote a value that holds : # { } [ ] or starts with a symbol"
	switch line := lines[at]; {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		fix = "indent with spaces, not tabs"
	case strings.Contains(line, noBreakSpace):
		fix = retypeSpace
	case strings.Contains(whole, "end of stream"):
		fix = "close the quote"
	case strings.HasPrefix(line, "```"):
		fix = "remove the ``` lines, which were copied from a Markdown page"
	case strings.Contains(line, "${"), strings.Contains(line, "{{"):
		fix = `quote a value that holds ${…} or {{…}}, as in "${NAME}", and check the indentation`
	}
	return at + 1, libraryPrefix.ReplaceAllString(err.Error(), "") + "; " + fix
}
