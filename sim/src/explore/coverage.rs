//! Which orders of writes have been seen, and the variations that were the first to show something.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use towtank_apiserver::{Set, Table};

use super::Trial;
use super::profile::Activity;
use crate::plan::Variation;
use crate::trace::Trace;

/// The writes of one run, without the names and times that make any two runs differ.
#[derive(Default)]
pub(super) struct Footprint {
    order: u64,
    /// Each pair of sorts of write that followed one another, and roughly how often each sort was done.
    features: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Coverage {
    orders: Set<u64>,
    features: Set<u64>,
    promising: Vec<Variation>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Footprint {
    pub(super) fn of(trace: &Trace) -> Footprint {
        let activities = trace.entries().filter_map(Activity::of);
        let sorts: Vec<_> = activities.map(|it| hash((it.actor.controller, it.request_type))).collect();
        let mut counts: Table<u64, u32> = Table::default();
        sorts.iter().for_each(|sort| *counts.entry(*sort).or_default() += 1);
        let amounts = counts.into_iter().map(|(sort, count)| hash((sort, count.min(4), count.ilog2())));
        Footprint { order: hash(&sorts), features: sorts.windows(2).map(hash).chain(amounts).collect() }
    }
}

impl Coverage {
    pub(super) fn learn(&mut self, trial: &Trial) {
        let known = self.features.len();
        self.orders.insert(trial.footprint.order);
        self.features.extend(&trial.footprint.features);
        if self.features.len() > known && trial.failure.is_none() && trial.excused_races().next().is_none() {
            self.promising.push(trial.variation.clone());
        }
    }

    pub(super) fn write_orders(&self) -> usize {
        self.orders.len()
    }

    pub(super) fn promising(&self) -> &[Variation] {
        &self.promising
    }
}
