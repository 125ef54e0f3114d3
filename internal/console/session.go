package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/duebell/duebell/internal/api"
)

const (
	sessionCookie = "duebell_session"
	nameCookie    = "duebell_name"
	// sessionLife covers a shift on call.
	sessionLife = 12 * time.Hour
	nameLife    = 365 * 24 * time.Hour
)

// seal proves that its holder knew a token. Browsers send a cookie to every port
// of a host, so the cookie is not the token itself. Any processor can check it.
func seal(token string, expires int64) string {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "duebell console %d", expires)
	return fmt.Sprintf("%d.%x", expires, mac.Sum(nil))
}

// unseal returns which of the tokens a seal was made from, if it is still good.
func unseal(value string, now time.Time, tokens ...string) string {
	text, _, _ := strings.Cut(value, ".")
	expires, err := strconv.ParseInt(text, 10, 64)
	for _, token := range tokens {
		if err == nil && token != "" && now.Unix() < expires && hmac.Equal([]byte(value), []byte(seal(token, expires))) {
			return token
		}
	}
	return ""
}

func (c *console) role(r *http.Request) (_ api.Role, signedIn bool) {
	token, tokens := "", c.fleet.Config().Tokens
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		token = unseal(cookie.Value, time.Now(), tokens.Operate, tokens.Read)
	}
	return c.access.Role(token), token != ""
}

func setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true,
		// A link in a ticket must open signed in. No GET changes anything, and the guard refuses another site's POST.
		SameSite: http.SameSiteLaxMode,
		// Behind a proxy that ends TLS, only the form's origin shows it.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

func rememberName(w http.ResponseWriter, r *http.Request, name string) {
	setCookie(w, r, nameCookie, url.QueryEscape(name), nameLife)
}

func rememberedName(r *http.Request) string {
	cookie, err := r.Cookie(nameCookie)
	if err != nil {
		return ""
	}
	name, _ := url.QueryUnescape(cookie.Value) // a damaged one is asked for again
	return name
}

// localPath returns next if it is a page here, else the overview. Browsers read a
// backslash as a slash, and drop tabs and newlines, which Parse refuses.
func localPath(next string) string {
	u, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return next
}

type signInView struct {
	Next  string
	Wrong bool
}

func (c *console) signInForm(_ http.ResponseWriter, r *http.Request) (page, error) {
	if c.access.Open() {
		return page{redirect: "/"}, nil
	}
	return page{template: "signin", Title: "Sign in", Data: signInView{Next: r.Form.Get("next")}}, nil
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) (page, error) {
	token, next := strings.TrimSpace(r.PostForm.Get("token")), r.Form.Get("next")
	if c.access.Role(token) <= c.access.Role("") {
		return page{template: "signin", status: http.StatusForbidden, Title: "Sign in", Data: signInView{next, true}}, nil
	}
	setCookie(w, r, sessionCookie, seal(token, time.Now().Add(sessionLife).Unix()), sessionLife)
	return page{redirect: localPath(next)}, nil
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) (page, error) {
	setCookie(w, r, sessionCookie, "", -time.Second)
	return page{redirect: "/sign-in"}, nil
}
