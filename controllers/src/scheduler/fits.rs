//! How well the requests of the latest pods suit each node.
//!
//! Between two pods only one node changes, so for all the others the score need not be worked out again. The scores are
//! kept apart from the nodes, so that a pass over them reads nothing else.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::node_info::{NodeIndex, Score};

/// For how many different requests the scores are remembered, as the pods of several workloads come in turns.
const REMEMBERED: usize = 8;
/// In place of a score, which is never negative.
const NO_FIT: i16 = -1;
const UNKNOWN: i16 = -2;

/// Each with the serial number of its requests. No requests have the number 0.
#[derive(Default)]
pub(super) struct RecentFits([RefCell<(u64, Fits)>; REMEMBERED]);

/// By node, for one set of requests.
#[derive(Clone, Default)]
pub(super) struct Fits(Rc<[Cell<i16>]>);

impl RecentFits {
    pub(super) fn of(&self, serial: u64, nodes: usize) -> Fits {
        let (known, fits) = &mut *self.0[serial as usize % REMEMBERED].borrow_mut();
        if (*known, fits.0.len()) != (serial, nodes) {
            *known = serial;
            *fits = Fits(std::iter::repeat_n(Cell::new(UNKNOWN), nodes).collect());
        }
        fits.clone()
    }

    /// For a node that has changed.
    pub(super) fn forget(&mut self, node: NodeIndex) {
        self.0.iter_mut().filter_map(|it| it.get_mut().1.0.get(node)).for_each(|fit| fit.set(UNKNOWN));
    }
}

impl Fits {
    /// A function from a node to its score, or to `None` if the requests do not fit.
    #[inline]
    pub(super) fn reader(&self, work_out: impl Fn(NodeIndex) -> Option<Score>) -> impl Fn(NodeIndex) -> Option<Score> {
        let fits = &*self.0;
        move |node| match fits[node].get() {
            score @ 0.. => Some(score.into()),
            NO_FIT => None,
            _ => {
                let score = work_out(node);
                fits[node].set(score.map_or(NO_FIT, |score| score as i16));
                score
            }
        }
    }
}
