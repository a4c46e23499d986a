locals {
  # Each chart has a line for every stage or queue: the metric, then that one's dimensions.
  charts = [
    { title = "Messages waiting", stat = "Maximum", metric = ["AWS/SQS", "ApproximateNumberOfMessagesVisible"], of = "queue" },
    { title = "Oldest message (s)", stat = "Maximum", metric = ["AWS/SQS", "ApproximateAgeOfOldestMessage"], of = "queue" },
    { title = "Dead letters", stat = "Maximum", metric = ["AWS/SQS", "ApproximateNumberOfMessagesVisible"], of = "dead_letters" },
    { title = "Records", stat = "Sum", metric = ["Fonds", "Records"], of = "stage" },
    { title = "Documents written", stat = "Sum", metric = ["Fonds", "DocumentsWritten"], of = "stage" },
    { title = "Rejected", stat = "Sum", metric = ["Fonds", "Rejected"], of = "stage" },
    { title = "Stale", stat = "Sum", metric = ["Fonds", "Stale"], of = "stage" },
    { title = "Unchanged", stat = "Sum", metric = ["Fonds", "Unchanged"], of = "stage" },
    { title = "Messages handled", stat = "Sum", metric = ["Fonds", "Messages"], of = "stage" },
    { title = "Messages failed", stat = "Sum", metric = ["Fonds", "FailedMessages"], of = "stage" },
    { title = "Crashes and timeouts", stat = "Sum", metric = ["AWS/Lambda", "Errors"], of = "function" },
    { title = "Throttles", stat = "Sum", metric = ["AWS/Lambda", "Throttles"], of = "function" },
    { title = "Longest invocation (ms)", stat = "Maximum", metric = ["AWS/Lambda", "Duration"], of = "function" },
    { title = "Concurrency", stat = "Maximum", metric = ["AWS/Lambda", "ConcurrentExecutions"], of = "function" },
  ]

  dimensions = {
    queue        = { for key, queue in local.queues : key => ["QueueName", queue.name] }
    dead_letters = { for name, stage in module.stage : name => ["QueueName", stage.dead_letter_queue.name] }
    function     = { for name, stage in module.stage : name => ["FunctionName", stage.function.name] }
    stage        = { for name in keys(module.stage) : name => ["Pipeline", var.name, "Stage", name] }
  }
}

resource "aws_cloudwatch_dashboard" "pipeline" {
  # Dashboard names are shared by all regions.
  dashboard_name = "${var.name}-${local.region}"

  dashboard_body = jsonencode({
    widgets = [for chart in local.charts : {
      type   = "metric"
      width  = 8
      height = 6
      properties = {
        title   = chart.title
        region  = local.region
        stat    = chart.stat
        period  = 60
        metrics = [for name, dimensions in local.dimensions[chart.of] : concat(chart.metric, dimensions, [{ label = name }])]
      }
    }]
  })
}
