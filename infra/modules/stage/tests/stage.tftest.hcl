mock_provider "aws" {
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/stage" }
  }
  mock_resource "aws_sqs_queue" {
    defaults = { arn = "arn:aws:sqs:eu-west-1:111122223333:queue" }
  }
}

variables {
  name              = "stage"
  role_name         = "stage"
  metrics           = { Pipeline = "works", Stage = "loader" }
  code              = { architecture = "arm64", image_uri = "stage:1" }
  settings          = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300 }
  environment       = { RUST_LOG = "info" }
  access_policy     = "{}"
  reaches_itself    = true
  queue_senders     = []
  kms_key_arn       = null
  vpc               = null
  log_days          = 30
  alarm_actions     = []
  alarm_age_minutes = 60
  tags              = {}
  queue = {
    arn               = "arn:aws:sqs:eu-west-1:111122223333:stage"
    dead_letter_arn   = "arn:aws:sqs:eu-west-1:111122223333:stage-dead-letters"
    days              = 2
    dead_letter_days  = 4
    max_receive_count = 81
  }
}

run "a_standard_stage" {
  command = plan
  variables {
    settings = { batch_size = 100, window_seconds = 5, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 4, reserved_concurrency = 4 }
  }
  assert {
    condition     = aws_sqs_queue.work.visibility_timeout_seconds == 1805
    error_message = "Visibility must be six timeouts and the window."
  }
  assert {
    condition     = aws_lambda_event_source_mapping.this.function_response_types == toset(["ReportBatchItemFailures"])
    error_message = "Lambda would delete the messages reported as failed."
  }
  assert {
    condition     = aws_lambda_event_source_mapping.this.scaling_config[0].maximum_concurrency == 4 && aws_lambda_function.this.reserved_concurrent_executions == 4
    error_message = "Both concurrency settings must reach Lambda."
  }
  assert {
    condition     = jsondecode(aws_sqs_queue.work.redrive_policy).maxReceiveCount == 81
    error_message = "The queue must redrive at the count given."
  }
  assert {
    condition     = aws_sqs_queue.work.max_message_size == 262144 && aws_sqs_queue.dead_letters.max_message_size == 262144
    error_message = "Both queues must take the largest message that a stage sends."
  }
  assert {
    condition     = aws_sqs_queue.work.sqs_managed_sse_enabled && aws_sqs_queue.dead_letters.sqs_managed_sse_enabled
    error_message = "Queues are encrypted without a customer key too."
  }
  assert {
    condition     = aws_lambda_function_recursion_config.this.recursive_loop == "Allow"
    error_message = "Lambda would drop a long chain of continuations."
  }
  assert {
    condition     = keys(aws_cloudwatch_metric_alarm.this) == ["dead-letters", "oldest-message", "rejects"]
    error_message = "An alarm is missing."
  }
}

run "an_urgent_queue" {
  command = plan
  variables {
    settings      = { batch_size = 100, window_seconds = 5, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 4, reserved_concurrency = 6 }
    second_queue  = { suffix = "urgent", batch_size = 10, maximum_concurrency = 2, urgent = true }
    queue_senders = [{ service = "s3", source_arn = "arn:aws:s3:::input" }]
  }
  assert {
    condition     = aws_sqs_queue.work.name == "stage" && aws_sqs_queue.second[0].name == "stage-urgent"
    error_message = "A function tells its queues apart by their names."
  }
  assert {
    condition = alltrue([
      for setting in ["redrive_policy", "message_retention_seconds", "max_message_size", "sqs_managed_sse_enabled"] :
      aws_sqs_queue.second[0][setting] == aws_sqs_queue.work[setting]
    ])
    error_message = "Both queues must keep, encrypt and dead-letter messages alike."
  }
  assert {
    condition     = [for statement in jsondecode(aws_sqs_queue.second[0].policy).Statement : [statement.Effect, statement.Resource]] == [["Deny", "${var.queue.arn}-urgent"]]
    error_message = "The second queue must refuse plain HTTP and admit no service."
  }
  assert {
    condition     = aws_sqs_queue.second[0].visibility_timeout_seconds == 330
    error_message = "A crash must hold up a takedown for little more than the timeout."
  }
  assert {
    condition = alltrue([for mapping in aws_lambda_event_source_mapping.second : (
      mapping.enabled && mapping.batch_size == 10 && mapping.maximum_batching_window_in_seconds == 0 && mapping.scaling_config[0].maximum_concurrency == 2
    )])
    error_message = "The second mapping has its own batch size and maximum, and no window."
  }
  assert {
    condition     = aws_lambda_event_source_mapping.second[0].function_response_types == toset(["ReportBatchItemFailures"])
    error_message = "Lambda would delete the messages reported as failed."
  }
  assert {
    condition     = aws_cloudwatch_metric_alarm.this["urgent-oldest-message"].dimensions.QueueName == "stage-urgent"
    error_message = "The second queue needs an age alarm of its own."
  }
}

run "a_paused_stage_under_a_customer_key" {
  command = plan
  variables {
    settings     = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 1000, paused = true }
    second_queue = { suffix = "files", batch_size = 1, maximum_concurrency = 1000, urgent = false }
    kms_key_arn  = "arn:aws:kms:eu-west-1:111122223333:key/1234"
  }
  assert {
    condition     = !aws_lambda_event_source_mapping.this.enabled && !aws_lambda_event_source_mapping.second[0].enabled
    error_message = "Pausing must stop both mappings."
  }
  assert {
    condition     = aws_sqs_queue.second[0].kms_master_key_id == var.kms_key_arn
    error_message = "The second queue must be under the customer's key."
  }
  assert {
    condition     = aws_sqs_queue.second[0].visibility_timeout_seconds == 1800
    error_message = "Visibility must be six timeouts where nothing is urgent."
  }
}

run "a_scheduled_fifo_stage" {
  command = plan
  variables {
    queue = {
      arn               = "arn:aws:sqs:eu-west-1:111122223333:stage.fifo"
      dead_letter_arn   = "arn:aws:sqs:eu-west-1:111122223333:stage-dead-letters.fifo"
      days              = 2
      dead_letter_days  = 4
      max_receive_count = 81
    }
    queue_senders = [{ service = "events", source_arn = "arn:aws:events:eu-west-1:111122223333:rule/tick" }]
  }
  assert {
    condition     = aws_sqs_queue.work.visibility_timeout_seconds == 330
    error_message = "A crash must hold up the group for little more than the timeout."
  }
  assert {
    condition     = aws_sqs_queue.dead_letters.fifo_queue && aws_sqs_queue.work.content_based_deduplication
    error_message = "SQS needs a FIFO dead-letter queue, and EventBridge needs content-based deduplication."
  }
}

run "a_last_stage_keeps_loop_detection" {
  command = plan
  variables {
    reaches_itself = false
  }
  assert {
    condition     = aws_lambda_function_recursion_config.this.recursive_loop == "Terminate" && contains(keys(aws_cloudwatch_metric_alarm.this), "recursion")
    error_message = "A loop through a subscriber must be stopped, with an alarm."
  }
}

run "a_zip" {
  command = plan
  variables {
    # Any file will do: a plan only hashes it.
    code = { architecture = "arm64", zip = "versions.tf" }
  }
  assert {
    condition     = aws_lambda_function.this.runtime == "provided.al2023" && aws_lambda_function.this.source_code_hash == filebase64sha256("versions.tf")
    error_message = "A changed zip must redeploy the function."
  }
}

run "a_customer_key_and_a_vpc" {
  command = plan
  variables {
    kms_key_arn = "arn:aws:kms:eu-west-1:111122223333:key/1234"
    vpc         = { subnet_ids = ["subnet-1"], security_group_ids = ["sg-1"] }
  }
  assert {
    condition     = alltrue([for key in [aws_sqs_queue.work.kms_master_key_id, aws_sqs_queue.dead_letters.kms_master_key_id, aws_cloudwatch_log_group.this.kms_key_id, aws_lambda_function.this.kms_key_arn] : key == var.kms_key_arn])
    error_message = "Something is not under the customer's key."
  }
  assert {
    condition     = aws_lambda_function.this.vpc_config[0].subnet_ids == toset(["subnet-1"]) && length(aws_iam_role_policy.network) == 1
    error_message = "The function must join the VPC, and be allowed to."
  }
}

run "refuses_a_missing_zip" {
  command = plan
  variables {
    code = { architecture = "arm64", zip = "missing/bootstrap.zip" }
  }
  expect_failures = [var.code]
}

run "refuses_a_large_batch_without_a_window" {
  command = plan
  variables {
    settings = { batch_size = 11, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_batch_above_10000" {
  command = plan
  variables {
    settings = { batch_size = 10001, window_seconds = 1, memory_mb = 1024, timeout_seconds = 300 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_window_above_300" {
  command = plan
  variables {
    settings = { batch_size = 10, window_seconds = 301, memory_mb = 1024, timeout_seconds = 300 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_fifo_batch_above_10" {
  command = plan
  variables {
    queue = {
      arn               = "arn:aws:sqs:eu-west-1:111122223333:stage.fifo"
      dead_letter_arn   = "arn:aws:sqs:eu-west-1:111122223333:stage-dead-letters.fifo"
      days              = 2
      dead_letter_days  = 4
      max_receive_count = 81
    }
    settings = { batch_size = 11, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_fifo_window" {
  command = plan
  variables {
    queue = {
      arn               = "arn:aws:sqs:eu-west-1:111122223333:stage.fifo"
      dead_letter_arn   = "arn:aws:sqs:eu-west-1:111122223333:stage-dead-letters.fifo"
      days              = 2
      dead_letter_days  = 4
      max_receive_count = 81
    }
    settings = { batch_size = 10, window_seconds = 1, memory_mb = 1024, timeout_seconds = 300 }
  }
  expect_failures = [var.settings]
}

run "refuses_concurrency_on_a_fifo_stage" {
  command = plan
  variables {
    queue = {
      arn               = "arn:aws:sqs:eu-west-1:111122223333:stage.fifo"
      dead_letter_arn   = "arn:aws:sqs:eu-west-1:111122223333:stage-dead-letters.fifo"
      days              = 2
      dead_letter_days  = 4
      max_receive_count = 81
    }
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 2 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_maximum_concurrency_of_1" {
  command = plan
  variables {
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 1 }
  }
  expect_failures = [var.settings]
}

run "refuses_less_reserved_than_maximum" {
  command = plan
  variables {
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 4, reserved_concurrency = 3 }
  }
  expect_failures = [var.settings]
}

run "refuses_less_reserved_than_both_maxima" {
  command = plan
  variables {
    settings     = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300, maximum_concurrency = 4, reserved_concurrency = 5 }
    second_queue = { suffix = "urgent", batch_size = 10, maximum_concurrency = 2, urgent = true }
  }
  expect_failures = [var.settings]
}

run "refuses_none_reserved" {
  command = plan
  variables {
    queue = {
      arn               = "arn:aws:sqs:eu-west-1:111122223333:stage.fifo"
      dead_letter_arn   = "arn:aws:sqs:eu-west-1:111122223333:stage-dead-letters.fifo"
      days              = 2
      dead_letter_days  = 4
      max_receive_count = 81
    }
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 300, reserved_concurrency = 0 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_timeout_above_900" {
  command = plan
  variables {
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 901 }
  }
  expect_failures = [var.settings]
}

run "refuses_a_timeout_too_short_to_hand_on" {
  command = plan
  variables {
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 1024, timeout_seconds = 10 }
  }
  expect_failures = [var.settings]
}

run "refuses_too_little_memory" {
  command = plan
  variables {
    settings = { batch_size = 10, window_seconds = 0, memory_mb = 64, timeout_seconds = 300 }
  }
  expect_failures = [var.settings]
}
