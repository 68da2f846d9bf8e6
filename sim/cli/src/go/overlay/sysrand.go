//go:build towtank_lockstep_1

// The system's randomness, from the run's seed.

package sysrand

import "runtime"

// towtankRead reports that it has filled the bytes.
func towtankRead(into []byte) bool {
	for index := range into {
		into[index] = byte(runtime.TowtankRandom())
	}
	return true
}
