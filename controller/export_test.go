package controller

import "time"

// Hurried makes a problem count as lasting, or as over, within seconds.
func (w Webhook) Hurried() Webhook {
	w.target.Lasting, w.target.Calm = 2*time.Second, 2*time.Second
	return w
}
