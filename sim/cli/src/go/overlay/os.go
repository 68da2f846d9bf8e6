//go:build towtank_lockstep_1

// What a program in lockstep sees of its machine.

package os

import (
	towtank "internal/nettrace"
	"internal/stringslite"
	"syscall"
)

const towtankAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

// towtankPath leads to the files that a pod has of its ServiceAccount.
func towtankPath(name string) string {
	if rest, isOfAccount := stringslite.CutPrefix(name, towtankAccount); isOfAccount {
		return Getenv("TOWTANK_ACCOUNT_FOLDER") + rest
	}
	return name
}

// towtankStartProcess fails, as a child would run by the wall clock.
func towtankStartProcess(name string) (*Process, error) {
	towtank.Refuse("start the program " + name)
	return nil, &PathError{Op: "fork/exec", Path: name, Err: syscall.EPERM}
}
