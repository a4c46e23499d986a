locals {
  fifo              = endswith(var.queue.arn, ".fifo")
  max_message_bytes = 256 * 1024

  # AWS advises six timeouts, to ride out throttling. On a FIFO queue that would leave
  # everything waiting as long behind one crash, and on an urgent queue a takedown.
  short_visibility_seconds = var.settings.timeout_seconds + 30
  long_visibility_seconds  = 6 * var.settings.timeout_seconds

  second_arns        = [for queue in var.second_queue[*] : "${var.queue.arn}-${queue.suffix}"]
  second_concurrency = try(var.second_queue.maximum_concurrency, 0)

  redrive_policy = jsonencode({
    deadLetterTargetArn = var.queue.dead_letter_arn
    maxReceiveCount     = var.queue.max_receive_count
  })

  deny_plain_http = {
    Effect    = "Deny"
    Principal = "*"
    Action    = "sqs:*"
    Condition = { Bool = { "aws:SecureTransport" = "false" } }
  }

  allow_senders = [for sender in var.queue_senders : {
    Effect    = "Allow"
    Principal = { Service = "${sender.service}.amazonaws.com" }
    Action    = "sqs:SendMessage"
    Resource  = var.queue.arn
    Condition = { ArnEquals = { "aws:SourceArn" = sender.source_arn } }
  }]
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = split(":", var.queue.dead_letter_arn)[5]
  fifo_queue                = local.fifo
  message_retention_seconds = var.queue.dead_letter_days * 86400
  max_message_size          = local.max_message_bytes
  kms_master_key_id         = var.kms_key_arn
  sqs_managed_sse_enabled   = var.kms_key_arn == null ? true : null
  tags                      = var.tags

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [merge(local.deny_plain_http, { Resource = var.queue.dead_letter_arn })]
  })
}

resource "aws_sqs_queue" "work" {
  name                       = split(":", var.queue.arn)[5]
  fifo_queue                 = local.fifo
  message_retention_seconds  = var.queue.days * 86400
  max_message_size           = local.max_message_bytes
  visibility_timeout_seconds = local.fifo ? local.short_visibility_seconds : local.long_visibility_seconds + var.settings.window_seconds
  redrive_policy             = local.redrive_policy
  kms_master_key_id          = var.kms_key_arn
  sqs_managed_sse_enabled    = var.kms_key_arn == null ? true : null
  tags                       = var.tags

  # EventBridge sends no deduplication id. The functions do, and theirs takes precedence.
  content_based_deduplication = local.fifo && contains(var.queue_senders[*].service, "events")

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = concat([merge(local.deny_plain_http, { Resource = var.queue.arn })], local.allow_senders)
  })

  depends_on = [aws_sqs_queue.dead_letters]
}

# Only the pipeline's own functions send here, so its policy admits no service.
resource "aws_sqs_queue" "second" {
  count = length(local.second_arns)

  name                       = split(":", local.second_arns[0])[5]
  message_retention_seconds  = var.queue.days * 86400
  max_message_size           = local.max_message_bytes
  visibility_timeout_seconds = var.second_queue.urgent ? local.short_visibility_seconds : local.long_visibility_seconds
  redrive_policy             = local.redrive_policy
  kms_master_key_id          = var.kms_key_arn
  sqs_managed_sse_enabled    = var.kms_key_arn == null ? true : null
  tags                       = var.tags

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [merge(local.deny_plain_http, { Resource = local.second_arns[0] })]
  })

  depends_on = [aws_sqs_queue.dead_letters]
}
