package main

import (
	"io"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

type logFlags struct {
	cleansUp
	LogFormat string `enum:"json,console" default:"json" help:"json, or console for people."`
	LogLevel  string `enum:"debug,info,warn,error" default:"info" help:"debug, info, warn or error."`
}

// logger is built by hand because zap's production preset samples, and would
// drop "scaled" lines in a burst.
func (f logFlags) logger(out io.Writer) *zap.Logger {
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00")
	config.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(config)
	if f.LogFormat == "console" {
		config.EncodeLevel = zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(config)
	}
	level, _ := zapcore.ParseLevel(f.LogLevel) // the flag's enum has checked it
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), level))
}

// logged runs a service between a line for its start and one for its end.
func (f logFlags) logged(c console, role string, run func(*zap.Logger) error) error {
	log := f.logger(c.out)
	log.Info("starting", zap.String("role", role), zap.String("version", buildVersion()))
	if err := run(log); err != nil {
		log.Error("cannot run", zap.Error(err))
		return errReported
	}
	log.Info("stopped")
	return nil
}
