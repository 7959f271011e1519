package cli

import (
	"io"
	"log/slog"
)

type logOptions struct {
	LogFormat string     `enum:"text,json" default:"text" placeholder:"text|json" help:"How to write the log on stderr. Default: text."`
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"The least that is logged: info, warn or error. Default: info."`
}

func (o logOptions) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: o.LogLevel}
	if o.LogFormat == "json" {
		return slog.New(throttled(slog.NewJSONHandler(w, options)))
	}
	return slog.New(throttled(slog.NewTextHandler(w, options)))
}
