//! Cluster IPs and node ports.

use crate::server::Call;
use crate::{Kind, Object, Result, format_str};

#[derive(Default)]
pub(in crate::server) struct Allocations {
    addresses: u16,
}

impl Call<'_> {
    /// Hands a Service the addresses that it lacks.
    pub(in crate::server) fn allocate(&mut self, object: &mut Object, stored: Option<&Object>) -> Result<()> {
        if object.kind == Kind::SERVICE && stored.is_none() {
            self.server.allocations.addresses = self.server.allocations.addresses.wrapping_add(1);
            let [high, low] = self.server.allocations.addresses.to_be_bytes();
            object.body["spec"].set_default("clusterIP", format_str!("10.96.{high}.{low}"));
        }
        Ok(())
    }
}
