package delay

import "time"

// LongestSleep bounds a wait for a wall-clock time, so that a clock that is
// stepped forward is noticed.
const LongestSleep = 10 * time.Second

// Alarm returns when to wake for a wall-clock time, on now's monotonic clock.
func Alarm(at, now time.Time) time.Time { return now.Add(min(at.Sub(now), LongestSleep)) }
