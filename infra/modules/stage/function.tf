locals {
  is_zip = var.code.zip != null
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${var.name}"
  retention_in_days = var.log_days
  kms_key_id        = var.kms_key_arn
  tags              = var.tags
}

resource "aws_lambda_function" "this" {
  function_name                  = var.name
  role                           = aws_iam_role.this.arn
  architectures                  = [var.code.architecture]
  memory_size                    = var.settings.memory_mb
  timeout                        = var.settings.timeout_seconds
  reserved_concurrent_executions = coalesce(var.settings.reserved_concurrency, -1)
  kms_key_arn                    = var.kms_key_arn
  tags                           = var.tags

  package_type     = local.is_zip ? "Zip" : "Image"
  runtime          = local.is_zip ? "provided.al2023" : null
  handler          = local.is_zip ? "bootstrap" : null
  filename         = var.code.zip
  source_code_hash = local.is_zip ? filebase64sha256(var.code.zip) : null
  image_uri        = var.code.image_uri

  environment {
    variables = var.environment
  }

  dynamic "vpc_config" {
    for_each = var.vpc[*]

    content {
      subnet_ids         = vpc_config.value.subnet_ids
      security_group_ids = vpc_config.value.security_group_ids
    }
  }

  # Lambda checks the role when it creates the function and its mapping. The runtime
  # policy waits for the log group, which Lambda would otherwise make without an expiry.
  depends_on = [aws_iam_role_policy.runtime, aws_iam_role_policy.access, aws_iam_role_policy.network]
}

# Otherwise Lambda drops about the sixteenth hop of a long piece of work as a runaway loop.
resource "aws_lambda_function_recursion_config" "this" {
  function_name  = aws_lambda_function.this.function_name
  recursive_loop = var.reaches_itself ? "Allow" : "Terminate"
}

resource "aws_lambda_event_source_mapping" "this" {
  function_name                      = aws_lambda_function.this.arn
  event_source_arn                   = aws_sqs_queue.work.arn
  enabled                            = !var.settings.paused
  batch_size                         = var.settings.batch_size
  maximum_batching_window_in_seconds = local.fifo ? null : var.settings.window_seconds
  function_response_types            = ["ReportBatchItemFailures"]
  tags                               = var.tags

  dynamic "scaling_config" {
    for_each = var.settings.maximum_concurrency[*]

    content {
      maximum_concurrency = scaling_config.value
    }
  }

  depends_on = [aws_lambda_function_recursion_config.this]
}

# Each mapping has its own maximum, so a backlog on one queue takes no invocation from the other.
resource "aws_lambda_event_source_mapping" "second" {
  count = length(local.second_arns)

  function_name                      = aws_lambda_function.this.arn
  event_source_arn                   = aws_sqs_queue.second[0].arn
  enabled                            = !var.settings.paused
  batch_size                         = var.second_queue.batch_size
  maximum_batching_window_in_seconds = 0
  function_response_types            = ["ReportBatchItemFailures"]
  tags                               = var.tags

  scaling_config {
    maximum_concurrency = var.second_queue.maximum_concurrency
  }

  depends_on = [aws_lambda_function_recursion_config.this]
}
