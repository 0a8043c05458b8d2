package policy

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // the image has no zone files
)

var (
	// zones keeps file reads out of decisions. Only names that load are kept, and there are some 600.
	zones sync.Map
	// A host's zone folder also has names, such as localtime and posix/…, that the image lacks.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]{0,30}(/[A-Z][\w+-]{0,30}){0,2}$`)
	zoneWord = regexp.MustCompile(`[a-z]+`)

	errNoZone = errors.New("unknown time zone; write a name such as Europe/Berlin, America/New_York or UTC")
)

func timezone() form[string] {
	return form[string]{"a zone's name, such as Europe/Berlin", func(text string) (string, error) {
		if strings.EqualFold(text, "EST") || strings.EqualFold(text, "MST") {
			return "", errors.New("this zone has no daylight saving, which is seldom meant; name a place, such as America/New_York or America/Denver")
		}
		text = strings.ReplaceAll(text, " ", "_")
		capitalised := zoneWord.ReplaceAllStringFunc(strings.ToLower(text), func(word string) string {
			return strings.ToUpper(word[:1]) + word[1:]
		})
		for _, name := range []string{text, capitalised, strings.ToUpper(text)} {
			if _, err := loadZone(name); err == nil {
				return name, nil
			}
		}
		return "", errNoZone
	}}
}

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// Managers must agree, and Local is whatever each is set to.
	if name == "Local" || !zoneName.MatchString(name) {
		return nil, errNoZone
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errNoZone
	}
	zones.Store(name, zone)
	return zone, nil
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
