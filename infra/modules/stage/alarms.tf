locals {
  alarms = {
    dead-letters = {
      description = "Messages failed for longer than the allowed outage. Mend the cause in the function's log, then redrive them."
      namespace   = "AWS/SQS"
      metric      = "ApproximateNumberOfMessagesVisible"
      dimensions  = { QueueName = aws_sqs_queue.dead_letters.name }
      statistic   = "Maximum"
      threshold   = 0
    }
    oldest-message = {
      description = "The stage is failing, paused or behind. Its log and the dashboard say which."
      namespace   = "AWS/SQS"
      metric      = "ApproximateAgeOfOldestMessage"
      dimensions  = { QueueName = aws_sqs_queue.work.name }
      statistic   = "Maximum"
      threshold   = var.alarm_age_minutes * 60
    }
    rejects = {
      description = "Input was refused. It is under rejects/ in the state bucket, with the cause."
      namespace   = "Fonds"
      metric      = "Rejected"
      dimensions  = var.metrics
      statistic   = "Sum"
      threshold   = 0
    }
    recursion = {
      description = "Lambda stopped a loop. Check whether the pipeline's output feeds its input."
      namespace   = "AWS/Lambda"
      metric      = "RecursiveInvocationsDropped"
      dimensions  = { FunctionName = var.name }
      statistic   = "Sum"
      threshold   = 0
    }
  }

  second_queue_alarms = {
    for queue in var.second_queue[*] : "${queue.suffix}-oldest-message" => merge(
      local.alarms.oldest-message,
      { dimensions = { QueueName = aws_sqs_queue.second[0].name } },
    )
  }
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = { for name, alarm in merge(local.alarms, local.second_queue_alarms) : name => alarm if name != "recursion" || !var.reaches_itself }

  alarm_name          = "${var.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  comparison_operator = "GreaterThanThreshold"
  threshold           = each.value.threshold
  period              = 300
  evaluation_periods  = 1
  treat_missing_data  = "notBreaching"
  alarm_actions       = var.alarm_actions
  ok_actions          = var.alarm_actions
  tags                = var.tags
}
