//! One test binary for everything that goes through the libraries. The command line is tested in its own crate.

#![cfg(test)]

mod bad_input;
mod controllers;
mod faults;
mod invariants;
mod ordinary_input;
mod properties;
mod protocol;
mod reports;
mod scenarios;
mod steps;
mod support;
mod workloads;
