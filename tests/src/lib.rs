//! One test binary for everything that goes through the libraries. The command line is tested in its own crate.

#![cfg(test)]

mod accounts;
mod admission;
mod autoscaling;
mod bad_input;
mod cloud;
mod clusters;
mod controllers;
mod disruption;
mod endpoints;
mod extenders;
mod faults;
mod invariants;
mod nodes;
mod openshift;
mod ordinary_input;
mod plain_manifests;
mod properties;
mod protocol;
mod quota;
mod reports;
mod scenarios;
mod scheduling;
mod steps;
mod support;
mod upstream;
mod verdicts;
mod volumes;
mod workloads;
