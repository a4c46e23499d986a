//! The retry loop that every remote call goes through, and its settings.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until};

/// How often a call is tried, and how long to wait between attempts.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// The most attempts, including the first.
    pub attempts: u32,
    /// The wait after the first failure. It doubles after each further one.
    pub first_wait: Duration,
    /// Whether each wait is cut by up to half at random, so that callers do not retry in step.
    pub jitter: bool,
    /// An error that asks for a longer wait than this ends the call.
    pub longest_wait: Duration,
    /// How long an attempt with no payload may take before another starts in parallel or, if it was the last,
    /// the call times out. With `None`, attempts run one at a time and are not timed.
    pub slow_after: Option<Duration>,
    /// A payload adds to `slow_after` the time that it takes to send at this rate.
    pub bytes_per_second: u64,
}

/// An error that can say whether its call should be tried again.
pub trait Retryable {
    /// Whether another attempt may succeed.
    fn is_transient(&self) -> bool;
    /// The error for a call whose last attempt did not answer in time.
    fn timed_out(after: Duration) -> Self;
    /// The wait to use in place of the usual one, such as an HTTP Retry-After.
    fn asked_wait(&self) -> Option<Duration> {
        None
    }
}

impl RetryPolicy {
    /// For AWS services, where a second attempt often overtakes a slow one.
    pub const AWS: Self = Self {
        attempts: 5,
        first_wait: Duration::from_millis(50),
        jitter: true,
        longest_wait: Duration::from_secs(3600),
        slow_after: Some(Duration::from_millis(600)),
        bytes_per_second: 5_000_000,
    };
    /// For the search cluster. It allows longer for a payload, because a large bulk is slow when the cluster is busy
    /// and a parallel attempt would only make that worse.
    pub const INDEX: Self = Self { bytes_per_second: 50_000, ..Self::AWS };
    /// For local disk, and calls that must not be repeated.
    pub const ONCE: Self = Self { slow_after: Some(Duration::from_secs(150)), attempts: 1, ..Self::AWS };

    /// Runs a call that is safe to repeat and carries `bytes` of payload. A slow attempt keeps running beside
    /// the next, so that a call over a slow connection still finishes. The first to answer is used.
    pub async fn call<T, E: Retryable, F>(self, bytes: usize, attempt: impl Fn() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let began = Instant::now();
        let transfer = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        let deadline = |earlier| self.slow_after.map(|slow| Instant::now() + (slow + transfer) * 2u32.pow(earlier));
        let mut running = FuturesUnordered::from_iter([attempt()]);
        let (mut started, mut next_start) = (1, deadline(0));
        loop {
            tokio::select! {
                biased;
                Some(result) = running.next() => match result {
                    Err(error) if error.asked_wait() > Some(self.longest_wait) => return Err(error),
                    Err(error) if error.is_transient() && started < self.attempts => {
                        let wait = if self.jitter { backoff } else { doubled };
                        let due = Instant::now() + wait(self.first_wait, started);
                        let usual = next_start.map_or(due, |next| next.min(due));
                        next_start = Some(error.asked_wait().map_or(usual, |asked| Instant::now() + asked));
                    }
                    Err(error) if error.is_transient() && !running.is_empty() => {}
                    settled => return settled,
                },
                () = sleep_until(next_start.unwrap_or(began)), if next_start.is_some() => {
                    if started == self.attempts {
                        return Err(E::timed_out(began.elapsed()));
                    }
                    running.push(attempt());
                    (started, next_start) = (started + 1, deadline(started));
                }
            }
        }
    }
}

/// Doubles `first` for each earlier try, up to ten minutes.
fn doubled(first: Duration, tries: u32) -> Duration {
    first.saturating_mul(1 << (tries.clamp(1, 20) - 1)).min(Duration::from_secs(600))
}

/// Returns a random wait of between half and all of `first`, doubled for each earlier try, up to ten minutes.
pub fn backoff(first: Duration, tries: u32) -> Duration {
    doubled(first, tries).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// A failed call to a queue, a topic, the index or an OAI-PMH repository.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub message: String,
    /// Whether another attempt may succeed.
    pub transient: bool,
    /// How long to wait before that attempt, if not the usual time.
    pub wait: Option<Duration>,
}

impl CallError {
    /// An error that another attempt may not meet.
    pub fn transient(message: impl ToString) -> Self {
        Self { message: message.to_string(), transient: true, wait: None }
    }

    /// An error that is not worth retrying.
    pub fn lasting(message: impl ToString) -> Self {
        Self { message: message.to_string(), transient: false, wait: None }
    }
}

impl Retryable for CallError {
    fn is_transient(&self) -> bool {
        self.transient
    }

    fn timed_out(after: Duration) -> Self {
        Self::transient(format!("no answer after {after:.1?}"))
    }

    fn asked_wait(&self) -> Option<Duration> {
        self.wait
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    const SERIAL: RetryPolicy = RetryPolicy {
        attempts: 4,
        first_wait: Duration::from_secs(1),
        jitter: false,
        slow_after: None,
        ..RetryPolicy::AWS
    };

    /// Each attempt takes `millis` and ends as `outcome` says for its number. Returns when each began, in milliseconds.
    async fn run(
        policy: RetryPolicy,
        millis: u64,
        outcome: impl Fn(usize) -> Result<usize, CallError>,
    ) -> (Vec<u128>, Result<usize, String>) {
        let (began, starts) = (Instant::now(), RefCell::new(Vec::new()));
        let attempt = || async {
            starts.borrow_mut().push(began.elapsed().as_millis());
            let number = starts.borrow().len();
            tokio::time::sleep(Duration::from_millis(millis)).await;
            outcome(number)
        };
        let result = policy.call(0, attempt).await;
        (starts.take(), result.map_err(|error| error.message))
    }

    #[tokio::test(start_paused = true)]
    async fn waits_double_until_the_attempts_run_out() {
        let busy = |number| Err(CallError::transient(number));
        assert_eq!(run(SERIAL, 0, busy).await, (vec![0, 1000, 3000, 7000], Err("4".into())));
        let (starts, _) = run(RetryPolicy::AWS, 0, busy).await;
        assert!(starts.len() == 5 && (25..=51).contains(&starts[1]) && (375..=754).contains(&starts[4]), "{starts:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_lasting_error_is_not_retried() {
        assert_eq!(run(RetryPolicy::AWS, 0, |_| Err(CallError::lasting("no"))).await, (vec![0], Err("no".into())));
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_attempt_gets_a_parallel_one_only_if_that_is_set() {
        assert_eq!(run(RetryPolicy::AWS, 2000, Ok).await, (vec![0, 600, 1800], Ok(1)));
        assert_eq!(run(SERIAL, 1_000_000, Ok).await, (vec![0], Ok(1)));
        assert_eq!(run(RetryPolicy::ONCE, 1_000_000, Ok).await, (vec![0], Err("no answer after 150.0s".into())));
    }

    #[tokio::test(start_paused = true)]
    async fn an_error_may_ask_for_a_wait_up_to_the_limit() {
        let asks = |seconds| {
            move |number| match number {
                1 => Err(CallError { wait: Some(Duration::from_secs(seconds)), ..CallError::transient("busy") }),
                _ => Ok(number),
            }
        };
        for policy in [SERIAL, RetryPolicy::AWS] {
            assert_eq!(run(policy, 0, asks(0)).await, (vec![0, 0], Ok(2)));
            assert_eq!(run(policy, 0, asks(3600)).await, (vec![0, 3_600_000], Ok(2)));
            assert_eq!(run(policy, 0, asks(3601)).await, (vec![0], Err("busy".into())));
        }
    }
}
