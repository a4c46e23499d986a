output "fonds" {
  description = "What `fonds --stack` reads. Output it from your root under the same name."
  value = {
    name               = var.name
    region             = local.region
    bucket             = module.state_bucket.name
    input_bucket       = local.input_bucket
    input_prefix       = local.input_prefix
    config_key         = aws_s3_object.config.key
    index_url          = var.index_url
    index_secret_arn   = var.index_secret_arn
    endpoint_url       = var.endpoint_url
    queues             = { for key, queue in local.queues : key => queue.url }
    dead_letter_queues = { for name, stage in module.stage : name => stage.dead_letter_queue.url }
  }
}

output "for_shadow" {
  description = "The value for a shadow pipeline's shadow_of."
  value = {
    name              = var.name
    bucket            = module.state_bucket.name
    journal_topic_arn = aws_sns_topic.journal.arn
    journal_days      = var.journal_days
    index_url         = var.index_url
    kms_key_arn       = local.kms_key_arn
  }
}

output "operator_policy" {
  description = "An IAM policy, as JSON, for people who run the fonds command."
  value       = local.access_policies.operator
}

output "loader_queue_arn" {
  description = "The queue to which your systems send records, ids and S3 notifications."
  value       = module.stage["loader"].queue.arn
}

output "changes_topic_arn" {
  description = "The topic of changed ids, or null."
  value       = one(aws_sns_topic.changes[*].arn)
}

output "functions" {
  description = "Each stage's function name and role ARN."
  value       = { for name, stage in module.stage : name => stage.function }
}
