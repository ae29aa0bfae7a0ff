package api

import (
	"context"
	"net/http"
	"time"
)

// While serves a request, and cuts it short within a second of its being allowed no more.
func While(w http.ResponseWriter, r *http.Request, next http.Handler, allowed func(context.Context) bool) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	watch := time.AfterFunc(time.Second, func() {
		defer cancel()
		for allowed(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
	})
	defer watch.Stop()
	next.ServeHTTP(w, r.WithContext(ctx))
}
