//! Sends, receives, postpones and deletes messages on an SQS queue.

use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, MessageAttributeValue, MessageSystemAttributeName, QueueAttributeName,
    SendMessageBatchRequestEntry,
};

use super::call_error;
use crate::messaging::queue::{FIRST_SENT, Outgoing, Queue};
use crate::retry::{CallError, RetryPolicy};

/// A client for one SQS queue, standard or FIFO.
pub struct SqsQueue {
    pub(super) client: aws_sdk_sqs::Client,
    pub(super) url: String,
}

/// A message read from a queue, which stays hidden there for a minute unless it is deleted.
pub struct Received {
    /// The receipt handle, with which to delete it.
    pub receipt: String,
    /// The message, with the time when it was first sent, so that it can be sent to another queue.
    pub message: Outgoing,
}

#[async_trait]
impl Queue for SqsQueue {
    async fn send_batch(&self, messages: &[Outgoing]) -> Result<Vec<usize>, CallError> {
        let mut request = self.client.send_message_batch().queue_url(&self.url);
        for (position, message) in messages.iter().enumerate() {
            let mut entry =
                SendMessageBatchRequestEntry::builder().id(position.to_string()).message_body(&message.body);
            if self.url.ends_with(".fifo") {
                entry = entry.message_group_id("fonds").message_deduplication_id(&message.token);
            }
            if let Some(millis) = message.first_sent {
                let value = MessageAttributeValue::builder().data_type("Number").string_value(millis.to_string());
                entry = entry.message_attributes(FIRST_SENT, value.build().map_err(CallError::lasting)?);
            }
            request = request.entries(entry.build().map_err(CallError::lasting)?);
        }
        let response = request.send().await.map_err(call_error)?;
        if let Some(refused) = response.failed().iter().find(|entry| entry.sender_fault()) {
            return Err(CallError::lasting(format!("{}: {}", refused.code(), refused.message().unwrap_or_default())));
        }
        response.failed().iter().map(|entry| entry.id().parse().map_err(CallError::lasting)).collect()
    }

    async fn postpone(&self, messages: &[(String, Duration)]) -> Result<(), CallError> {
        let mut request = self.client.change_message_visibility_batch().queue_url(&self.url);
        for (position, (receipt, delay)) in messages.iter().enumerate() {
            let entry =
                ChangeMessageVisibilityBatchRequestEntry::builder().id(position.to_string()).receipt_handle(receipt);
            request = request.entries(
                entry.visibility_timeout(delay.as_secs_f64().ceil() as i32).build().map_err(CallError::lasting)?,
            );
        }
        match request.send().await.map_err(call_error)?.failed().first() {
            Some(entry) => Err(CallError { transient: !entry.sender_fault(), ..CallError::lasting(entry.code()) }),
            None => Ok(()),
        }
    }
}

impl SqsQueue {
    /// Returns the approximate number of messages that are waiting or being worked on.
    pub async fn length(&self) -> Result<u64, CallError> {
        let names = [
            QueueAttributeName::ApproximateNumberOfMessages,
            QueueAttributeName::ApproximateNumberOfMessagesNotVisible,
        ];
        let request = self.client.get_queue_attributes().queue_url(&self.url).set_attribute_names(Some(names.to_vec()));
        let response = RetryPolicy::AWS.call(0, || async { request.clone().send().await.map_err(call_error) }).await?;
        Ok(names.iter().filter_map(|name| response.attributes()?.get(name)?.parse::<u64>().ok()).sum())
    }

    /// Reads up to ten messages, and waits up to a second for the first.
    pub async fn receive(&self) -> Result<Vec<Received>, CallError> {
        let sent = MessageSystemAttributeName::SentTimestamp;
        let request =
            self.client.receive_message().queue_url(&self.url).max_number_of_messages(10).wait_time_seconds(1);
        let request = request
            .visibility_timeout(60)
            .message_system_attribute_names(sent.clone())
            .message_attribute_names(FIRST_SENT);
        let response = RetryPolicy::ONCE.call(0, || async { request.clone().send().await.map_err(call_error) }).await?;
        let received = response.messages.unwrap_or_default().into_iter().filter_map(|message| {
            let redriven =
                message.message_attributes().and_then(|attributes| attributes.get(FIRST_SENT)?.string_value());
            let first_sent =
                redriven.or_else(|| Some(message.attributes()?.get(&sent)?)).and_then(|millis| millis.parse().ok());
            Some(Received {
                receipt: message.receipt_handle?,
                message: Outgoing { first_sent, ..Outgoing::new(message.body?) },
            })
        });
        Ok(received.collect())
    }

    pub async fn delete(&self, receipt: &str) -> Result<(), CallError> {
        let request = self.client.delete_message().queue_url(&self.url).receipt_handle(receipt);
        RetryPolicy::AWS.call(0, || async { request.clone().send().await.map(drop).map_err(call_error) }).await
    }
}
