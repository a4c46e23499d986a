//! A matcher whose calls overlap, as the command's do.

use anyhow::Result;
use async_trait::async_trait;
use fonds_common::{EventBuffer, Handler, Incoming, Invocation, Stage};
use fonds_matcher::{Matcher, Message};

/// Handles half of a batch, and all of it right behind. Only the second call answers, so its
/// success must vouch for what the first one wrote.
pub struct Overlapping(pub Matcher);

#[async_trait]
impl Handler for Overlapping {
    type Message = Message;
    const STAGE: Stage = Stage::Matcher;

    async fn open(&self, incoming: Incoming) -> Result<Message> {
        self.0.open(incoming).await
    }

    async fn do_urgent_work(&self, invocation: &Invocation) -> Result<()> {
        self.0.do_urgent_work(invocation).await
    }

    async fn handle(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        let half = &messages[..messages.len().div_ceil(2)];
        futures::join!(self.0.handle(half, invocation), self.0.handle(messages, invocation)).1
    }

    async fn write_trail(&self, events: &EventBuffer) {
        self.0.write_trail(events).await
    }
}
