//! The range of addresses for a cluster's pods, and its division into numbered blocks, one for each node.

use std::fmt;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::str::FromStr;

use towtank_model::{Str, format_str};

/// The length of the prefix of a node's block.
const BLOCK_PREFIX: u32 = 24;

/// The addresses of a cluster's pods, of which each node gets a /24.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PodNetwork {
    first: Ipv4Addr,
    prefix: u32,
}

impl Default for PodNetwork {
    fn default() -> PodNetwork {
        PodNetwork { first: Ipv4Addr::new(10, 128, 0, 0), prefix: 9 }
    }
}

impl PodNetwork {
    /// Any IPv4 range. The bits beyond the prefix are dropped.
    fn read(cidr: &str) -> Option<PodNetwork> {
        let (address, prefix) = cidr.split_once('/')?;
        let address = address.parse::<Ipv4Addr>().ok()?;
        let prefix = prefix.parse().ok().filter(|bits| *bits <= 32)?;
        Some(PodNetwork { first: Ipv4Addr::from_bits(address.to_bits() & !u32::MAX.unbounded_shr(prefix)), prefix })
    }

    /// How many nodes it has room for.
    pub fn blocks(self) -> usize {
        1 << BLOCK_PREFIX.saturating_sub(self.prefix)
    }

    /// The address in this block whose last byte is `host`.
    pub(crate) fn address(self, block: usize, host: u8) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.first.to_bits() + ((block as u32) << 8) + u32::from(host))
    }

    /// The block with this number, in CIDR notation.
    pub(crate) fn block(self, block: usize) -> Str {
        format_str!("{}/{BLOCK_PREFIX}", self.address(block, 0))
    }

    /// The numbers of the blocks that a node's range overlaps. A user may have given it any range, so that can be
    /// several or none.
    pub fn blocks_of(self, cidr: &str) -> Range<usize> {
        let Some(range) = PodNetwork::read(cidr) else { return 0..0 };
        let [origin, start] = [self, range].map(|it| (it.first.to_bits() >> 8) as usize);
        let [start, end] = [start, start + range.blocks()].map(|it| it.saturating_sub(origin).min(self.blocks()));
        start..end
    }
}

impl FromStr for PodNetwork {
    type Err = String;

    fn from_str(cidr: &str) -> Result<PodNetwork, String> {
        let network = PodNetwork::read(cidr).filter(|it| (8..=BLOCK_PREFIX).contains(&it.prefix));
        network
            .ok_or_else(|| format!("`{cidr}` is not an IPv4 range from /8 to /24, such as {}", PodNetwork::default()))
    }
}

impl fmt::Display for PodNetwork {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.first, self.prefix)
    }
}
