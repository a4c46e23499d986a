//! The AWS clients. Their own retries are off: `RetryPolicy` times and retries every call.

mod s3;
mod sqs;

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls;
use futures::future::BoxFuture;

use crate::credentials::{CredentialSource, Credentials};
use crate::messaging::queue::Topic;
use crate::retry::{CallError, RetryPolicy};
use crate::store::{RetryingStore, Store};

pub use sqs::{Received, SqsQueue};

/// The codes with which S3, SQS, SNS and Secrets Manager report throttling, often under HTTP 400.
const THROTTLING_CODES: [&str; 5] =
    ["Throttling", "ThrottlingException", "Throttled", "ThrottledException", "RequestThrottled"];
/// The codes with which they report that KMS throttled them.
const KMS_THROTTLING_CODES: [&str; 3] = ["KMS.ThrottlingException", "KMSThrottling", "KmsThrottled"];

/// One AWS configuration, from which the clients for buckets, queues, topics and secrets are made.
#[derive(Clone)]
pub struct Aws {
    config: SdkConfig,
    s3: Arc<OnceLock<aws_sdk_s3::Client>>,
    sqs: Arc<OnceLock<aws_sdk_sqs::Client>>,
}

impl Aws {
    /// Loads the configuration. Credentials, and any argument that is `None`, come from the SDK's usual sources.
    pub fn connect(region: Option<String>, endpoint: Option<String>) -> BoxFuture<'static, Self> {
        Box::pin(async move {
            let provider = tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring);
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .http_client(aws_smithy_http_client::Builder::new().tls_provider(provider).build_https())
                .retry_config(RetryConfig::disabled())
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
            if let Some(region) = region {
                loader = loader.region(Region::new(region));
            }
            if let Some(endpoint) = endpoint {
                loader = loader.endpoint_url(endpoint);
            }
            Self { config: loader.load().await, s3: Arc::default(), sqs: Arc::default() }
        })
    }

    pub fn s3(&self) -> &aws_sdk_s3::Client {
        self.s3.get_or_init(|| {
            let config =
                aws_sdk_s3::config::Builder::from(&self.config).force_path_style(self.config.endpoint_url().is_some());
            aws_sdk_s3::Client::from_conf(config.build())
        })
    }

    pub fn sqs(&self) -> &aws_sdk_sqs::Client {
        self.sqs.get_or_init(|| aws_sdk_sqs::Client::new(&self.config))
    }

    /// Opens a bucket as a store whose calls are timed and retried.
    pub fn bucket(&self, name: &str) -> Store {
        RetryingStore::wrap(Arc::new(s3::Bucket { client: self.s3().clone(), name: name.to_owned() }), RetryPolicy::AWS)
    }

    pub fn queue(&self, url: &str) -> Arc<SqsQueue> {
        Arc::new(SqsQueue { client: self.sqs().clone(), url: url.to_owned() })
    }

    pub fn topic(&self, arn: String) -> Arc<dyn Topic> {
        Arc::new(SnsTopic { client: aws_sdk_sns::Client::new(&self.config), arn })
    }

    /// Returns a source of index credentials that reads this Secrets Manager secret.
    pub fn secret(&self, arn: String) -> Arc<dyn CredentialSource> {
        Arc::new(Secret { client: aws_sdk_secretsmanager::Client::new(&self.config), arn })
    }
}

struct SnsTopic {
    client: aws_sdk_sns::Client,
    arn: String,
}

#[async_trait]
impl Topic for SnsTopic {
    async fn publish(&self, message: &str) -> Result<(), CallError> {
        self.client.publish().topic_arn(&self.arn).message(message).send().await.map(drop).map_err(call_error)
    }
}

/// The index's credentials, kept in Secrets Manager.
struct Secret {
    client: aws_sdk_secretsmanager::Client,
    arn: String,
}

#[async_trait]
impl CredentialSource for Secret {
    async fn fetch(&self) -> Result<Credentials> {
        let attempt = || async { self.client.get_secret_value().secret_id(&self.arn).send().await.map_err(call_error) };
        let secret =
            RetryPolicy::AWS.call(0, attempt).await.with_context(|| format!("cannot read the secret {}", self.arn))?;
        // The JSON parser's error is dropped, because it could quote the secret.
        let credentials = secret.secret_string().and_then(|text| serde_json::from_str(text).ok());
        credentials.with_context(|| {
            format!("the secret {} must be JSON with api_key, or with username and password", self.arn)
        })
    }
}

/// Decides whether to retry, and names the cause without the request, which may hold records or credentials.
fn call_error<E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static>(
    error: SdkError<E, HttpResponse>,
) -> CallError {
    let Some(status) = error.raw_response().map(|response| response.status().as_u16()) else {
        let error = anyhow::Error::new(error);
        let transient = !error.chain().any(|cause| cause.is::<CredentialsError>());
        return CallError { message: format!("{error:#}"), transient, wait: None };
    };
    let (code, message) = (error.code().unwrap_or("no code"), error.message().unwrap_or("no message"));
    let is_throttled = THROTTLING_CODES.contains(&code) || KMS_THROTTLING_CODES.contains(&code);
    let transient = matches!(status, 200 | 408 | 409 | 429 | 500..) || is_throttled || code == "RequestTimeout";
    CallError { message: format!("{code} (HTTP {status}): {message}"), transient, wait: None }
}

#[cfg(test)]
mod tests {
    use std::io::{Error, ErrorKind};

    use aws_sdk_s3::error::{ConnectorError, ErrorMetadata};
    use aws_sdk_s3::primitives::SdkBody;

    use super::*;

    fn is_retried(error: SdkError<ErrorMetadata, HttpResponse>) -> bool {
        call_error(error).transient
    }

    fn response(status: u16) -> HttpResponse {
        HttpResponse::new(status.try_into().unwrap(), SdkBody::empty())
    }

    #[test]
    fn missing_credentials_fail_at_once_and_network_trouble_is_retried() {
        let unsent = |error| is_retried(SdkError::dispatch_failure(error));
        assert!(!unsent(ConnectorError::other(CredentialsError::not_loaded("none").into(), None)));
        assert!(unsent(ConnectorError::io(Error::from(ErrorKind::ConnectionRefused).into())));
        assert!(unsent(ConnectorError::other("credentials.example closed the connection".into(), None)));
        assert!(is_retried(SdkError::timeout_error("slow")));
        assert!(is_retried(SdkError::response_error(Error::from(ErrorKind::UnexpectedEof), response(200))));
    }

    #[test]
    fn an_answer_is_retried_by_its_status_or_exact_code() {
        for (status, code, expected) in [
            (400, "ThrottlingException", true),
            (400, "KMS.ThrottlingException", true),
            (403, "RequestThrottled", true),
            (400, "RequestTimeout", true),
            (503, "SlowDown", true),
            (400, "InvalidThrottlingRule", false),
            (403, "AccessDenied", false),
        ] {
            let error = SdkError::service_error(ErrorMetadata::builder().code(code).build(), response(status));
            assert_eq!(is_retried(error), expected, "{code}");
        }
    }
}
