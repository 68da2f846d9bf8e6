//! Sending the request of the step under way. The two ways differ only if a webhook is called.

use std::cell::RefCell;

use towtank_apiserver::{CallOut, Reason, Request, Status, Time};

use super::Driver;
use crate::cluster::{Called, Halt};

impl Driver {
    /// Lets time pass for as long as the request waits for webhooks. The inner error is the server's refusal.
    pub(crate) fn write(&self, request: Request) -> Result<Result<(), Status>, Halt> {
        Ok(self.cluster.request(request, self.step.get(), |call_out| self.wait_for(call_out))?.map(drop))
    }

    /// For a test, whose steps are taken within the loop. `obstructed` is called if a fault keeps a webhook away.
    pub(super) fn write_at_once(&self, request: Request, obstructed: impl Fn()) -> Result<(), Status> {
        let call = |call_out: Box<CallOut>| {
            let why = format!(
                "the webhook {} awaits something, and this method cannot wait; write through the test's client",
                call_out.webhook
            );
            let called = self.cluster.call_at_once(*call_out).ok_or_else(|| Status::new(Reason::Timeout, why))?;
            called.fault.inspect(|_| obstructed());
            Ok::<_, Status>(called)
        };
        self.cluster.request(request, self.step.get(), call)?.map(drop)
    }

    fn wait_for(&self, call_out: Box<CallOut>) -> Result<Called, Halt> {
        let deadline = self.now() + call_out.timeout;
        let receiver = RefCell::new(self.cluster.world().call_out(call_out));
        let called = RefCell::new(None);
        self.run_up_to(|| {
            let mut called = called.borrow_mut();
            *called = called.take().or_else(|| receiver.borrow_mut().try_recv().ok()?);
            if called.is_some() { Time::default() } else { deadline }
        })?;
        Ok(called.take().expect("the server gives up at the deadline"))
    }
}
