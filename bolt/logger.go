package bolt

import (
	"fmt"
	"io"
	"log"
	"os"
)

// Logger receives a database's messages. This package never calls its Fatal
// and Panic methods.
type Logger interface {
	Debug(v ...any)
	Debugf(format string, v ...any)
	Info(v ...any)
	Infof(format string, v ...any)
	Warning(v ...any)
	Warningf(format string, v ...any)
	Error(v ...any)
	Errorf(format string, v ...any)
	Fatal(v ...any)
	Fatalf(format string, v ...any)
	Panic(v ...any)
	Panicf(format string, v ...any)
}

// DefaultLogger is a [Logger] that puts the level before each message.
type DefaultLogger struct {
	*log.Logger
	debugging bool
}

var silent = &DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// EnableTimestamps adds the date and time to each message.
func (l *DefaultLogger) EnableTimestamps() { l.SetFlags(l.Flags() | log.LstdFlags) }

// EnableDebug lets Debug and Debugf through.
func (l *DefaultLogger) EnableDebug() { l.debugging = true }

func (l *DefaultLogger) print(level, message string) {
	const callerOfCaller = 3
	if level != "DEBUG" || l.debugging {
		_ = l.Output(callerOfCaller, level+": "+message)
	}
}

// Debug logs as DEBUG, once that is enabled.
func (l *DefaultLogger) Debug(v ...any) { l.print("DEBUG", fmt.Sprint(v...)) }

// Debugf is Debug with a format.
func (l *DefaultLogger) Debugf(format string, v ...any) { l.print("DEBUG", fmt.Sprintf(format, v...)) }

// Info logs as INFO.
func (l *DefaultLogger) Info(v ...any) { l.print("INFO", fmt.Sprint(v...)) }

// Infof is Info with a format.
func (l *DefaultLogger) Infof(format string, v ...any) { l.print("INFO", fmt.Sprintf(format, v...)) }

// Warning logs as WARN.
func (l *DefaultLogger) Warning(v ...any) { l.print("WARN", fmt.Sprint(v...)) }

// Warningf is Warning with a format.
func (l *DefaultLogger) Warningf(format string, v ...any) { l.print("WARN", fmt.Sprintf(format, v...)) }

// Error logs as ERROR.
func (l *DefaultLogger) Error(v ...any) { l.print("ERROR", fmt.Sprint(v...)) }

// Errorf is Error with a format.
func (l *DefaultLogger) Errorf(format string, v ...any) { l.print("ERROR", fmt.Sprintf(format, v...)) }

// Fatal logs as FATAL, and ends the program.
func (l *DefaultLogger) Fatal(v ...any) {
	l.print("FATAL", fmt.Sprint(v...))
	os.Exit(1)
}

// Fatalf is Fatal with a format.
func (l *DefaultLogger) Fatalf(format string, v ...any) {
	l.print("FATAL", fmt.Sprintf(format, v...))
	os.Exit(1)
}
