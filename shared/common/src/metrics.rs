//! Counts what an invocation did, and formats the counts for CloudWatch.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use strum::VariantArray;

/// Something that the stages count. The variant's name is the metric's name in CloudWatch.
#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub enum Metric {
    Messages,
    FailedMessages,
    Records,
    Rejected,
    Stale,
    Unchanged,
    DocumentsWritten,
}

/// A counter for each `Metric`, which several tasks may add to at once.
#[derive(Debug, Default)]
pub struct Metrics([AtomicU64; Metric::VARIANTS.len()]);

impl Metrics {
    pub fn add(&self, metric: Metric, count: u64) {
        self.0[metric as usize].fetch_add(count, Relaxed);
    }

    pub fn get(&self, metric: Metric) -> u64 {
        self.0[metric as usize].load(Relaxed)
    }

    /// One log line in CloudWatch's embedded metric format. Zeros are left out: each metric is billed.
    pub fn embedded_format(&self, pipeline: &str, stage: &str, epoch_millis: i64) -> Value {
        let counted = || Metric::VARIANTS.iter().copied().filter(|&metric| self.get(metric) > 0);
        let names: Vec<Value> =
            counted().map(|metric| json!({"Name": format!("{metric:?}"), "Unit": "Count"})).collect();
        let directive = json!({"Namespace": "Fonds", "Dimensions": [["Pipeline", "Stage"]], "Metrics": names});
        let mut line = json!({
            "_aws": {"Timestamp": epoch_millis, "CloudWatchMetrics": [directive]},
            "Pipeline": pipeline,
            "Stage": stage,
        });
        for metric in counted() {
            line[format!("{metric:?}")] = self.get(metric).into();
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_named_metric_has_its_value() {
        let metrics = Metrics::default();
        metrics.add(Metric::Stale, 2);
        let line = metrics.embedded_format("p", "matcher", 5);
        assert_eq!(line["_aws"]["CloudWatchMetrics"][0]["Metrics"], json!([{"Name": "Stale", "Unit": "Count"}]));
        assert_eq!((&line["Stale"], &line["Stage"]), (&json!(2), &json!("matcher")));
    }
}
